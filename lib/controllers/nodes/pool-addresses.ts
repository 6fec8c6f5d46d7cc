import type { Reader } from '../../model/controller.js';
import type { Node, NodeAddress } from '../../model/objects.js';
import { apiAddressOf } from '../../model/public-addresses.js';
import { POOL_LABEL } from '../address-pools/definition.js';
import { hasTaint, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import { chooseAddresses } from './addresses.js';
import type { ObservedNode } from './plan.js';

/**
 * A reading of an instance can be older than the last move of a pool's address, and Nova's come from a cache. So one
 * that would put such an address on a Node, or take it off, is not followed: never on a Node of a pool, which
 * `address-pools` keeps current, and on another only if the address's own record agrees.
 */
export async function withLaggingMarked(reader: Reader, nodes: ObservedNode[]): Promise<ObservedNode[]> {
  const addresses = reader.isEnabled('address-pools') ? reader.cloud.publicAddresses : undefined;
  if (!addresses) return nodes;
  const edits = new Map(nodes.map((each) => [each, editsOf(each)]));
  if ([...edits.values()].every(({ size }) => size === 0)) return nodes;
  // The right to list them is another controller's, so the lack of it must only delay such an edit.
  const pooled = await addresses.pooled().catch(() => undefined);
  function isDoubtful(node: Node, ip: string, isAdded: boolean): boolean {
    if (ip === apiAddressOf(reader.settings)) return false;
    const holder = pooled?.find((address) => address.ip === ip)?.holder;
    if (!holder) return !pooled;
    if (node.metadata.labels?.[POOL_LABEL]) return true;
    const holds = holder.state === 'instance' && holder.instance === addresses?.instanceOf(node.spec.providerID ?? '');
    return holds !== isAdded;
  }
  return [...edits].map(([each, own]) =>
    [...own].some(([ip, isAdded]) => isDoubtful(each.node, ip, isAdded)) ? { ...each, keepsAddresses: true } : each,
  );
}

/** The ExternalIPs that following the reading would add (true) or remove (false). */
function editsOf({ node, status: { reading } }: ObservedNode): Map<string, boolean> {
  if (!('instance' in reading) || hasTaint(node, UNINITIALIZED_TAINT)) return new Map();
  const choice = chooseAddresses(node, reading.instance.addresses);
  if ('problem' in choice) return new Map();
  const external = (list: NodeAddress[] = []): string[] =>
    list.flatMap(({ type, address }) => (type === 'ExternalIP' ? [address] : []));
  const [before, after] = [external(node.status?.addresses), external(choice.addresses)];
  const edited = [...before, ...after].filter((ip) => before.includes(ip) !== after.includes(ip));
  return new Map(edited.map((ip) => [ip, after.includes(ip)]));
}
