import { type Command, InvalidArgumentError } from 'commander';
import { didYouMean, nearest } from '../../config/spelling.js';
import { PRICE_NAMES } from '../../model/census.js';
import { quoted } from '../../model/text.js';
import type { Prices } from '../../operations/leaks/prices.js';
import type { Action } from '../action.js';
import { withClusterFlags } from '../flags.js';

export interface LeaksFlags {
  all?: boolean;
  price?: Prices;
}

export function addLeaks(parent: Command, action: Action): void {
  withClusterFlags(
    parent
      .command('leaks')
      .description('List what any CCM left in the cloud and no known Service owns. Writes nothing'),
  )
    .option('--all', "every registered cluster's account, project or resource group")
    .option('--price <name=amount>', `a monthly price; may be repeated. The names are ${PRICE_NAMES.join(', ')}`, price)
    .addHelpText('after', '\nWithout --kubeconfig, only registered clusters are known. With --stage, it runs here.')
    .action(action<LeaksFlags>(async (invocation) => (await import('../leaks/index.js')).leaks(invocation)));
}

function price(text: string, earlier: Prices | undefined): Prices {
  const [, given, amount] = /^([^=]+)=(\d{1,9}(?:\.\d+)?)$/.exec(text) ?? [];
  if (given === undefined)
    throw new InvalidArgumentError('Give a name and the amount for a month, such as aws-public-ipv4=3.65.');
  const name = PRICE_NAMES.find((each) => each === given);
  if (name) return { ...earlier, [name]: Number(amount) };
  const advice = didYouMean(nearest(given, PRICE_NAMES)) || ` There are ${PRICE_NAMES.join(', ')}.`;
  throw new InvalidArgumentError(`There is no price ${quoted(given)}.${advice}`);
}
