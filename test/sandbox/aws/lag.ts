import { isDeepStrictEqual } from 'node:util';
import type { Account } from './account.js';

const DEFAULT_LAG_MS = 1000;

/** A resource as it was before a write. Without `item`, it did not exist. */
export interface Image {
  table: string;
  id: string;
  item?: object;
  until: number;
}

function copy(value) {
  if (value instanceof Map) return new Map(value);
  if (Array.isArray(value)) return value.map(copy);
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item)]));
}

function put(account: Account, { table, id, item }: Omit<Image, 'until'>): void {
  if (item) account[table].set(id, item);
  else account[table].delete(id);
}

/** Runs a write. The product's shows in its reads only later. The user's shows at once, with all before it. */
export function writing(account: Account, api: string, form: URLSearchParams, isProduct: boolean, write: () => string) {
  const tables = {
    ec2: ['groups', 'routeTables', 'instances', 'addresses'],
    elb: ['classic'],
    elbv2: ['network', 'targetGroups'],
  };
  const named = new Set(form.values());
  const nic = form.get('NetworkInterfaceId');
  for (const [id, { NetworkInterfaces }] of nic ? account.instances : [])
    if (NetworkInterfaces!.some(({ NetworkInterfaceId }) => NetworkInterfaceId === nic)) named.add(id);
  const listenerIds = () =>
    [...(api === 'elbv2' ? account.listeners : [])]
      .filter(([id, { LoadBalancerArn }]) => named.has(id) || named.has(LoadBalancerArn!))
      .map(([id]) => id);
  const until = account.now + (account.options.lagMs ?? DEFAULT_LAG_MS);
  const imageOf = (table: string) => (id: string) => ({ table, id, until, item: copy(account[table].get(id)) });
  const before: Image[] = [
    ...(tables[api] ?? []).flatMap((table) => [...named].filter((id) => account[table].has(id)).map(imageOf(table))),
    ...listenerIds().map(imageOf('listeners')),
  ];

  const result = write();

  const added = listenerIds().filter((id) => !before.some((image) => image.id === id));
  const changed = [
    ...before.filter(({ table, id, item }) => !isDeepStrictEqual(item, account[table].get(id))),
    ...added.map((id) => ({ table: 'listeners', id, until })),
  ];
  if (isProduct) account.images.push(...changed);
  else account.images = account.images.filter(({ id }) => !changed.some((image) => image.id === id));
  return result;
}

/** Runs one of the product's reads, with each resource as it was before the writes that do not show yet. */
export function reading<Result>(account: Account, read: () => Result): Result {
  account.images = account.images.filter(({ until }) => until > account.now);
  const truth = account.images.map(({ table, id }) => ({ table, id, item: account[table].get(id) }));
  for (const image of account.images.toReversed()) put(account, image);
  try {
    return read();
  } finally {
    for (const each of truth) put(account, each);
  }
}
