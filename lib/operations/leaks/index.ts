import pLimit from 'p-limit';
import { isPinnedTo } from '../../engine/guard/pins.js';
import type { Reporter } from '../../model/activity.js';
import type { Census, CloseLater, TakeCensus } from '../../model/census.js';
import type { Clock } from '../../model/clock.js';
import type { Scope } from '../../model/cloud.js';
import { groupBy } from '../../model/collections.js';
import { failedAs, isLoginRefused, messageOf } from '../../model/errors.js';
import { EVIDENCE } from './evidence.js';
import { ask, askAgain, type Known, type Member, place, type Placed } from './members.js';
import { LIST_PRICES, type Prices, PRICES_AS_OF, sumOf } from './prices.js';
import { type Leak, type RowOptions, rowsOf, type Unchecked } from './rows.js';

const CONCURRENT_CLUSTERS = 16;
const CONCURRENT_SCOPES = 4;
/** One cluster's endpoints can be wrong. But if the cloud itself is down, each attempt may take a timeout. */
const MAX_FAILED_READS = 3;

export interface LeakRequest extends Omit<RowOptions, 'prices'> {
  members: Member[];
  /** They override the list prices. */
  prices: Prices;
  loadCensus: (provider: string) => Promise<TakeCensus>;
  closeLater: CloseLater;
  clock: Clock;
  report: Reporter;
}

export interface LeakReport {
  leaks: Leak[];
  unchecked: Unchecked[];
  total: { monthlyCost: number; quota: Record<string, number> };
  prices: { asOf: string; monthly: Prices; overridden: string[] };
  /** Those that were read, each with the clusters that answered there. */
  scopes: { scope: string; clusters: string[] }[];
  /** What could not be read. The report is complete if there is none. */
  errors: { cluster?: string; scope?: string; error: string }[];
}

/** A cloud scope that is to be read. */
interface Site {
  provider: string;
  scope: Scope;
}

/** Only reads. */
export async function findLeaks(request: LeakRequest): Promise<LeakReport> {
  const progress = (message: string): void => request.report({ type: 'progress', message });
  const inTurn = pLimit(CONCURRENT_CLUSTERS);
  const providers = new Set(request.members.flatMap(({ isSelected, provider }) => (isSelected ? [provider] : [])));
  const relevant = request.members.filter(({ provider }) => provider === undefined || providers.has(provider));
  progress('Logging in');
  const placed = await inTurn.map(relevant, place);
  const sites = sitesOf(placed);
  const witnesses = placed.filter((member) => member.origin !== 'login' && sites.some((site) => isNear(member, site)));

  progress('Listing Services');
  const answers = await inTurn.map(witnesses, async (member) => ({ member, first: await ask(member) }));
  progress('Reading the cloud');
  const counted = await pLimit(CONCURRENT_SCOPES).map(sites, async (site) => ({
    site,
    census: await censusOf(site, placed, request).catch(messageOf),
  }));
  progress('Listing Services again');
  const known = await inTurn.map(answers, ({ member, first }) => askAgain(member, first, request.clock.now()));
  const logins = placed.filter(({ origin }) => origin === 'login').map(asLogin);

  progress('Looking at what nobody owns');
  const prices = { ...LIST_PRICES, ...request.prices };
  const results = await pLimit(CONCURRENT_SCOPES).map(counted, async ({ site, census }) => {
    const scope = site.scope.description;
    if (typeof census === 'string') return { scope, error: census };
    // One that answers, and now logs in elsewhere than it is pinned, has a configuration that does not apply here.
    const hasMoved = ({ answer, scope: own }: Known): boolean =>
      Boolean(answer && own && !isSameScope(own, site.scope));
    const members = [...logins, ...known].filter((member) => isIn(member, site) && !hasMoved(member));
    const neighbours = known.filter((member) => !members.includes(member) && isNear(member, site));
    const clusters = [...new Set(members.flatMap(({ name, answer }) => (answer ? name : [])))];
    return rowsOf({ census, members, neighbours }, scope, { ...request, prices })
      .then((rows) => ({ scope, clusters, ...rows }))
      .catch((error: unknown) => ({ scope, error: messageOf(error) }));
  });

  const read = results.filter((result) => 'leaks' in result);
  const leaks = distinct(read.flatMap((result) => result.leaks)).toSorted(
    (left, right) => EVIDENCE.indexOf(left.evidence) - EVIDENCE.indexOf(right.evidence),
  );
  return {
    leaks,
    unchecked: distinct(read.flatMap(({ unchecked }) => unchecked)),
    total: totalOf(leaks),
    prices: { asOf: PRICES_AS_OF, monthly: prices, overridden: Object.keys(request.prices) },
    scopes: read.map(({ scope, clusters }) => ({ scope, clusters })),
    errors: [...results.filter((result) => 'error' in result), ...clusterErrors(placed, known, sites)],
  };
}

function sitesOf(members: Placed[]): Site[] {
  const sites = members.flatMap(({ isSelected, provider, scope }) =>
    isSelected && provider && scope ? [{ provider, scope }] : [],
  );
  return sites.filter((site) => sites.find(({ scope }) => isSameScope(scope, site.scope)) === site);
}

/** By its login, or by its pins. One whose scope is not known at all may be in any. */
function isIn({ provider, scope: own, pins }: Placed, site: Site): boolean {
  if ((provider ?? site.provider) !== site.provider) return false;
  if (!own && !pins) return true;
  return isSameScope(own, site.scope) || (pins !== undefined && isPinnedTo(pins, site.scope));
}

/** Azure ignores letter case in a group's name. */
function isSameScope(one: Scope | undefined, other: Scope): boolean {
  return one?.description.toLowerCase() === other.description.toLowerCase();
}

/** In it, or in another resource group of the same account and region. */
function isNear(member: Placed, site: Site): boolean {
  const { account, region } = member.scope ?? member.pins?.scopeFields ?? {};
  const isNeighbour =
    member.provider === site.provider && account === site.scope.account && region === site.scope.region;
  return isNeighbour || isIn(member, site);
}

/** One login reads the scope for all its clusters. The next is tried if that fails. */
async function censusOf(site: Site, members: Placed[], { loadCensus, closeLater }: LeakRequest): Promise<Census> {
  const inputs = members
    .filter((member) => isSameScope(member.scope, site.scope))
    .toSorted((left, right) => Number(right.isSelected) - Number(left.isSelected))
    .flatMap(({ connection }) => connection?.input ?? []);
  const takeCensus = await loadCensus(site.provider);
  let firstError: unknown;
  let failedReads = 0;
  for (const input of inputs) {
    try {
      return await takeCensus(input, inputs, closeLater);
    } catch (error) {
      firstError ??= error;
      if (!failedAs(error, 'denied') && !isLoginRefused(error) && ++failedReads === MAX_FAILED_READS) break;
    }
  }
  throw firstError;
}

function asLogin(member: Placed): Known {
  return { ...member, owners: { get: () => undefined, all: () => [] }, isLedByOther: false };
}

function clusterErrors(placed: Placed[], known: Known[], sites: Site[]): LeakReport['errors'] {
  const unplaced = placed.flatMap(({ isSelected, name, error }) =>
    isSelected && error ? [[name, error] as const] : [],
  );
  const silent = known
    .filter((member) => sites.some((site) => isIn(member, site)))
    .flatMap(({ name, silence }) => (silence ? [[name, silence.why] as const] : []));
  return [...new Map([...silent, ...unplaced])].map(([cluster, error]) => ({ cluster, error }));
}

/** Two resource groups can share a group of load balancers, or a security group. */
function distinct<Row extends Unchecked>(rows: Row[]): Row[] {
  return [...groupBy(rows, ({ id }) => id).values()].map(([row]) => row);
}

function totalOf(leaks: Leak[]): LeakReport['total'] {
  const quota: Record<string, number> = {};
  for (const [name, count] of leaks.flatMap((leak) => Object.entries(leak.quota ?? {})))
    quota[name] = (quota[name] ?? 0) + count;
  return { monthlyCost: sumOf(leaks.map(({ monthlyCost = 0 }) => monthlyCost)), quota };
}
