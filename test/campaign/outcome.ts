import type { Cluster } from './cluster.js';
import { EVERYONE } from './clouds/testbed.js';
import { markOf, ownerOf, Violation } from './invariants.js';

const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g;

/** The cluster and its part of the cloud, as sorted lines with nothing in them that only history decides. */
export function outcomeOf(cluster: Cluster): string[] {
  const { bed, foreign, names } = cluster;
  const own = [...bed.items()].flatMap(([key, item]) => (foreign.has(key) ? [] : [item]));
  const doors = bed.doors().filter(ownerOf);
  const services = cluster.services.map(({ metadata: { name, finalizers, annotations }, status }) => {
    const addresses = (status.loadBalancer.ingress ?? []).map(({ ip, hostname }) => ip ?? hostname);
    const shown = addresses.map((address) =>
      doors
        .filter((door) => door.address === address && ownerOf(door) === name)
        .map(({ address: _, behind: __, ...door }) => door),
    );
    const values = Object.entries(annotations ?? {}).map(([key, value]) => [key, addresses.includes(value) || value]);
    return { name, finalizers, annotations: Object.fromEntries(values), shown };
  });
  const nodes = cluster.nodes.map(({ metadata: { name, labels }, spec, status }) => {
    const conditions = status.conditions.map((condition) => `${condition.type}=${condition.status}`);
    return { name, labels, spec, addresses: status.addresses, conditions };
  });

  function plain(text: string): string {
    for (const [uid, name] of names) text = text.replaceAll(uid, `<${name}>`).replaceAll(markOf(uid), `<${name}>`);
    return bed.anonymize(text.replace(UUID, '<id>'));
  }
  function canonical(value): string {
    if (typeof value !== 'object' || value === null)
      return typeof value === 'string' ? plain(value) : String(value ?? '');
    const parts = Array.isArray(value)
      ? value.map(canonical)
      : Object.entries(value).flatMap(([key, field]) => {
          const text = bed.incidental.includes(key) ? '' : canonical(field);
          return text === '' ? [] : [`${key}=${text}`];
        });
    return parts.length === 0 ? '' : `{${parts.toSorted().join(' ')}}`;
  }
  return [...own, ...services, ...nodes].map(canonical).toSorted();
}

export function requireSame(actual: string[], expected: string[], promise: string): void {
  const missing = [...expected];
  const surplus = actual.filter((line) => !missing.includes(line) || !missing.splice(missing.indexOf(line), 1));
  const lines = [
    ...missing.map((line) => `\n  - ${abridged(line, surplus)}`),
    ...surplus.map((line) => `\n  + ${abridged(line, missing)}`),
  ];
  if (lines.length > 0) throw new Violation(promise, lines.join(''));
}

/** Of two long lines that start alike, only the part from where they differ. */
function abridged(line: string, others: string[]): string {
  const other = others.find((each) => each.startsWith(line.slice(0, 60)));
  const at = other ? line.split('').findIndex((character, index) => character !== other[index]) : 0;
  return at < 120 ? line : `${line.slice(0, 60)} … ${line.slice(at - 60, at + 120)}`;
}

/** Two runs can agree and both be wrong, so the wishes are also checked directly. */
export function requireWishesMet(cluster: Cluster): void {
  const { bed, wishes, machines } = cluster;
  const wantedDoors = Object.values(wishes.services).flatMap(({ ports, ranges, internal, demoted }) =>
    demoted ? [] : ports.map((port) => describe(port, !internal, ranges)),
  );
  const doors = bed
    .doors()
    .filter(ownerOf)
    .map(({ port, isPublic, sources }) =>
      // Azure admits its own network without a rule.
      describe(port, isPublic, isPublic && sources.length === 0 ? ['nobody'] : sources),
    );
  const wantedNodes = machines.filter((_, index) => (wishes.nodes[index] ?? 'dead') !== 'dead').map(({ name }) => name);
  const nodes = cluster.nodes.map(({ metadata, spec }) => `${metadata.name}${spec.providerID ? '' : ' uninitialized'}`);
  const services = cluster.services.map(({ metadata }) => metadata.name!);
  requireSame(
    [...doors, ...nodes, ...services],
    [...wantedDoors, ...wantedNodes, ...Object.keys(wishes.services)],
    'it converges',
  );
  const stopped = cluster.nodes
    .filter(({ metadata }) => wishes.nodes[machines.findIndex(({ name }) => name === metadata.name)] === 'stopped')
    .flatMap(({ status }) => status.addresses?.map(({ address }) => address) ?? []);
  const backends = bed
    .doors()
    .filter(ownerOf)
    .flatMap((door) => door.backends ?? []);
  requireSame(
    backends.filter((address) => stopped.includes(address)),
    [],
    'no traffic goes to a stopped machine',
  );
}

function describe(port: number, isPublic: boolean, sources: string[]): string {
  return `${isPublic ? 'public' : 'internal'} port ${port} from ${sources.toSorted().join() || EVERYONE}`;
}
