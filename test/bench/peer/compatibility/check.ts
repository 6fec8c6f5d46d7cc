import { isDeepStrictEqual } from 'node:util';
import type { World } from '../../../support/world.js';
import { insist } from '../../result.js';
import type { Running } from '../contenders.js';

/** A cluster with its Nodes registered, in a cloud that both controllers can use. */
export interface Ground<Of extends World = World> {
  world: Of;
  /** For Outrigger's sweeps. */
  flags?: string[];
  /** Whether upstream has done the work that no Event reports. */
  hasCaughtUp?(): Promise<boolean>;
  /** Its `writes` are those to the cloud since it started. */
  startUpstream(): Promise<Running & { writes(): string[]; crash?(): string | undefined }>;
  /** What the cloud holds for a Service, without what must differ between two builds, such as IDs. */
  describe(service: string): Promise<object>;
  /** The same for what Services share. */
  describeShared?(): Promise<object>;
  /** Hides the IDs and addresses of this cluster in a text. */
  anonymize(text: string): string;
}

export interface Trial<On extends Ground = Ground> {
  name: string;
  /** In waves, each built before the next is created: a guest must know its host's ID. */
  waves: ((ground: On) => Promise<Record<string, Record<string, unknown>>>)[];
  /** For the side that has taken over: what goes first. The other Services are deleted after that. */
  removal?: {
    services: string[];
    /** Destroys a machine, and resolves to its Node's name. */
    killNode?: (ground: On) => Promise<string>;
  };
  on<Result>(work: (ground: On) => Promise<Result>): Promise<Result>;
}

type Side = 'upstream' | 'outrigger';
type Facts = Record<string, unknown>;

const EVENTS = '/api/v1/namespaces/default/events';
const PATIENCE_MS = 15 * 60_000;
/** Upstream follows a Service's first sync with a sync of its backends. */
const AFTERMATH_MS = 8000;

/** Node ports are given, so that two clusters have the same. */
export const port = (number: number, nodePort: number, protocol = 'TCP') => ({
  name: `${protocol.toLowerCase()}${number}`,
  port: number,
  nodePort,
  protocol,
});

/** Each controller builds the trial's Services in a cluster of its own, and the other then takes over. */
export async function check<On extends Ground>(trial: Trial<On>) {
  const theirs = await trial.on((ground) => buildAndHandOver(trial, ground, 'upstream', 'outrigger'));
  const ours = await trial.on((ground) => buildAndHandOver(trial, ground, 'outrigger', 'upstream'));
  return {
    services: theirs.services,
    compared: Object.keys(theirs.built).length,
    ourTakeover: theirs.takeover,
    theirRestart: theirs.restartWrites,
    theirTakeover: ours.takeover,
    differences: differences(theirs.built, ours.built),
    removal: theirs.removal &&
      ours.removal && {
        differences: differences(ours.removal.halfway, theirs.removal.halfway),
        ourLeftovers: theirs.removal.leftovers,
        theirLeftovers: ours.removal.leftovers,
      },
  };
}

async function buildAndHandOver<On extends Ground>(trial: Trial<On>, ground: On, builder: Side, successor: Side) {
  const names: string[] = [];
  const bare = trial.removal ? await factsOf(ground, []) : {};
  for (const wave of trial.waves) {
    for (const [name, spec] of Object.entries(await wave(ground))) {
      await ground.world.kubectl.createService(name, spec);
      names.push(name);
    }
    console.error(`${trial.name}: ${builder} builds ${names.length} Services`);
    await settle(ground, builder, names);
  }
  // Some writes come with every sync of upstream's, whoever built the load balancer.
  const restartWrites = builder === 'upstream' ? await settle(ground, builder, names) : [];
  const built = await factsOf(ground, names);
  console.error(`${trial.name}: ${successor} takes over`);
  const writes = await settle(ground, successor, names);
  const changes = differences(built, await factsOf(ground, names));
  const removal = await remove(trial, ground, successor, { names, bare });
  return { services: names.length, built, restartWrites, takeover: { writes, changes }, removal };
}

/** Its `leftovers` are how the end differs from `bare`, the cluster before it had a Service. */
async function remove<On extends Ground>(
  { name: trialName, removal }: Trial<On>,
  ground: On,
  side: Side,
  { names, bare }: { names: string[]; bare: Facts },
) {
  if (!removal) return undefined;
  const { kubectl } = ground.world;
  const deadNode = await removal.killNode?.(ground);
  async function leaveOnly(staying: string[], going: string[]) {
    console.error(`${trialName}: ${side} deletes ${going.length} Services`);
    for (const name of going) await kubectl.deleteService(name);
    async function areGone() {
      const { items } = await kubectl.call('GET', '/api/v1/services');
      const isNodeLeft = (await kubectl.nodeNames()).some((name) => name === deadNode);
      return !isNodeLeft && items.every(({ metadata }) => !going.includes(metadata.name));
    }
    await settle(ground, side, staying, areGone);
    insist(await areGone(), `${side} lets the deleted Services and the dead Node go`);
    return factsOf(ground, staying);
  }
  const rest = names.filter((name) => !removal.services.includes(name));
  const halfway = await leaveOnly(rest, removal.services);
  return { halfway, leftovers: differences(bare, await leaveOnly([], rest)) };
}

/** Resolves to the cloud writes that it took. */
async function settle(ground: Ground, side: Side, names: string[], isDone = async () => true): Promise<string[]> {
  const { world } = ground;
  if (side === 'outrigger') return (await world.settle(...(ground.flags ?? []))).cloudWrites;
  await world.kubectl.call('DELETE', EVENTS);
  const upstream = await ground.startUpstream();
  async function hasEnsuredAll() {
    const crash = upstream.crash?.();
    if (crash) throw new Error(`Upstream crashed: ${crash}`);
    const { items } = await world.kubectl.call('GET', EVENTS);
    const failure = items.find(({ reason, count }) => reason === 'SyncLoadBalancerFailed' && count > 3);
    if (failure) throw new Error(`Upstream keeps failing on ${failure.involvedObject.name}: ${failure.message}`);
    const ensured = items.filter(({ reason }) => reason === 'EnsuredLoadBalancer');
    return names.every((name) => ensured.some(({ involvedObject }) => involvedObject.name === name));
  }
  try {
    await world.until('upstream has ensured every Service', hasEnsuredAll, PATIENCE_MS);
    const hasFinished = async () => (await isDone()) && (await ground.hasCaughtUp?.()) !== false;
    await world.until('upstream has done the rest', hasFinished);
    await world.clock.sleep(AFTERMATH_MS);
    return upstream.writes();
  } finally {
    await upstream.stop();
  }
}

async function factsOf(ground: Ground, names: string[]): Promise<Facts> {
  const { kubectl } = ground.world;
  const tree: Facts = {};
  for (const name of names) {
    const { metadata, status } = await kubectl.service(name);
    const { annotations, finalizers } = metadata;
    tree[name] = { ...(await ground.describe(name)), service: { annotations, finalizers, status } };
  }
  tree.shared = await ground.describeShared?.();
  tree.nodes = (await kubectl.call('GET', '/api/v1/nodes')).items
    .map(({ metadata, spec, status }) => ({ labels: metadata.labels, spec, addresses: status.addresses }))
    .toSorted((left, right) =>
      ground.anonymize(left.spec.providerID).localeCompare(ground.anonymize(right.spec.providerID)),
    );
  return Object.fromEntries(leaves(JSON.parse(ground.anonymize(JSON.stringify(tree))), []));
}

/** A list of plain values is one leaf, and its order does not count. */
function leaves(value: unknown, path: string[]): [string, unknown][] {
  if (typeof value !== 'object' || value === null) return [[path.join('.'), value]];
  if (Array.isArray(value) && value.every((each) => typeof each !== 'object'))
    return [[path.join('.'), value.map(String).toSorted()]];
  return Object.entries(value).flatMap(([key, each]) => leaves(each, [...path, key]));
}

function differences(left: Facts, right: Facts): string[] {
  return [...new Set([...Object.keys(left), ...Object.keys(right)])]
    .filter((key) => !isDeepStrictEqual(left[key], right[key]))
    .map((key) => `${key}: ${JSON.stringify(left[key])} -> ${JSON.stringify(right[key])}`);
}

/** Replaces each key by its value, the longest first, since one address can begin another. */
export function replacing(aliases: Map<string, string>, text: string): string {
  return [...aliases]
    .toSorted(([left], [right]) => right.length - left.length)
    .reduce((result, [value, alias]) => result.replaceAll(value, alias), text);
}

export function without(fields: string[], resource: object | undefined) {
  return resource && Object.fromEntries(Object.entries(resource).filter(([key]) => !fields.includes(key)));
}
