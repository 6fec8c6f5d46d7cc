/**
 * Computes once for each object, which must never be edited. A plan is made several times over the same
 * resources, and for each Service, so without this it would cost the square of their number.
 */
export function memo<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => {
    if (!values.has(key)) values.set(key, compute(key));
    return values.get(key) as Value;
  };
}

/** Gives the items of a list that have any of these keys, in the list's order. Letter case is ignored, as in ARM. */
export type Lookup<Item> = <Found extends Item>(
  items: readonly Found[] | undefined,
  ...keys: (string | undefined)[]
) => Found[];

/** Indexes each list once, so neither a list nor its items may be edited. */
export function lookupBy<Item extends object>(keysOf: (item: Item) => (string | undefined)[]): Lookup<Item> {
  const lowerKeysOf = memo((item: Item) => keysOf(item).flatMap((key) => key?.toLowerCase() ?? []));
  const indexOf = memo((items: readonly Item[]) => {
    const positions = new Map<string, number[]>();
    for (const [position, item] of items.entries())
      for (const key of lowerKeysOf(item)) {
        const known = positions.get(key);
        if (known) known.push(position);
        else positions.set(key, [position]);
      }
    return positions;
  });
  return (items, ...keys) => {
    if (!items?.length) return [];
    const index = indexOf(items);
    const found = new Set(keys.flatMap((key) => (key === undefined ? [] : (index.get(key.toLowerCase()) ?? []))));
    return [...found].toSorted((left, right) => left - right).flatMap((position) => items[position] ?? []);
  };
}
