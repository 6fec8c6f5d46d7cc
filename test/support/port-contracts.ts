// What every store must do. PostgreSQL runs these in the lab, and the others in test/unit/ports.test.ts.
import { expect, test } from '@jest/globals';
import { Records } from '../../lib/engine/state/records.js';
import type { Secrets, Store } from '../../lib/model/ports.js';

const key = { partition: 'cluster/a b', id: 'lane/nodes' };

/** `open` gives an empty store each time. */
export function storeContract(open: () => Promise<Store>) {
  test('writes and deletes only at the revision that was read', async () => {
    const store = await open();
    expect(await store.get(key)).toBeUndefined();
    expect(await store.put(key, 1, 'made-up')).toBe(false);
    expect(await store.put(key, { text: 'é"\n' }, undefined)).toBe(true);
    const first = (await store.get(key))!;
    expect(first).toMatchObject({ id: key.id, value: { text: 'é"\n' } });
    expect(await store.put(key, 2, undefined)).toBe(false);
    expect(await store.put(key, 2, first.revision)).toBe(true);
    expect([await store.put(key, 3, first.revision), await store.delete(key, first.revision)]).toEqual([false, false]);

    const second = (await store.get(key))!;
    expect([second.value, await store.delete(key, second.revision), await store.get(key)]).toEqual([
      2,
      true,
      undefined,
    ]);
    await store.put(key, 2, undefined);
    expect(await store.put(key, 4, second.revision)).toBe(false);
  });

  test('lets exactly one of many racing writers win, and loses no update', async () => {
    const store = await open();
    const wins = await Promise.all(Array.from({ length: 12 }, (_, index) => store.put(key, index, undefined)));
    expect(wins.filter(Boolean)).toHaveLength(1);
    expect((await store.get(key))?.value).toBe(wins.indexOf(true));

    const counter = new Records<number>(store, 'p', 'counter');
    await Promise.all(Array.from({ length: 12 }, () => counter.update((count = 0) => count + 1)));
    expect(await counter.get()).toBe(12);
  });

  test('keeps apart the writes of many records at once, and a refused one stops no other', async () => {
    const store = await open();
    const ids = Array.from({ length: 40 }, (_, index) => `r${index + 10}`);
    const wins = await Promise.all(
      ids.map((id) => store.put({ partition: 'p', id }, id, id === 'r15' ? 'made-up' : undefined)),
    );
    const kept = ids.filter((id) => id !== 'r15');
    expect(ids.filter((_, index) => wins[index])).toEqual(kept);
    expect((await store.list('p', '')).map(({ id, value }) => [id, value])).toEqual(kept.map((id) => [id, id]));
  });

  test('lists one partition by prefix, in order, past one page', async () => {
    const store = await open();
    const ids = ['x/e', 'x/a', 'x/d', 'x/../b', 'x/c', 'y/a'];
    for (const id of ids) await store.put({ partition: 'p', id }, 'z'.repeat(300_000), undefined);
    await store.put({ partition: 'p/x', id: 'x/z' }, 1, undefined);
    expect((await store.list('p', 'x/')).map(({ id }) => id)).toEqual(['x/../b', 'x/a', 'x/c', 'x/d', 'x/e']);
    expect(await store.list('p', '')).toHaveLength(6);
    expect(await store.list('none', '')).toEqual([]);
  });

  test('takes a record of 400 KB, counted in bytes, and refuses a larger one', async () => {
    const store = await open();
    const records = new Records<string>(store, 'p', 'r');
    const fits = 'é'.repeat(204_700);
    await records.update(() => fits);
    await expect(records.update(() => fits + 'é'.repeat(100))).rejects.toThrow(/p\/r could not be saved.* 409600/);
    expect(await records.get()).toBe(fits);
  });

  test('reads one record of many partitions, each for itself', async () => {
    const store = await open();
    const all = Array.from({ length: 230 }, (_, index) => new Records<number>(store, `p${index}`, 'r'));
    for (const index of [0, 229]) await all[index]!.update(() => index);
    await store.put({ partition: 'p1', id: 'r' }, { format: 2 }, undefined);
    const reads = Records.getMany(
      store,
      all.map((records) => [records]),
    );
    const values = await Promise.all(reads.map((read) => read.catch(() => 'refused')));
    expect(values).toEqual([0, 'refused', ...Array.from({ length: 227 }), 229]);
  });

  test('a record of a later format is refused, not overwritten', async () => {
    const store = await open();
    await store.put({ partition: 'p', id: 'r' }, { format: 2, data: 1 }, undefined);
    await expect(new Records(store, 'p', 'r').update(() => 5)).rejects.toThrow(/format 2.*Upgrade/);
    expect((await store.get({ partition: 'p', id: 'r' }))?.value).toEqual({ format: 2, data: 1 });
  });

  test('orders IDs by their characters, and takes none of those for a pattern or an end', async () => {
    const store = await open();
    const ids = [
      'B',
      'a',
      'a\0',
      'a\0b',
      'a b',
      'a%',
      'a%b',
      "a'--",
      'a-b',
      'a\\',
      'a\\b',
      'a_',
      'ab',
      'aé',
      'a😀',
      'b',
    ];
    for (const id of ids.toReversed()) await store.put({ partition: 'p\0%', id }, `${id}\ud800`, undefined);
    const list = async (prefix: string) => (await store.list('p\0%', prefix)).map(({ id }) => id);
    expect((await store.list('p\0%', '')).map(({ value }) => value)).toEqual(ids.map((id) => `${id}\ud800`));
    for (const prefix of ['a', 'A', 'a\0', 'a%', 'a_', 'a\\', "a'", 'aé', '%', '_'])
      expect([prefix, await list(prefix)]).toEqual([prefix, ids.filter((id) => id.startsWith(prefix))]);
    expect([await store.list('p', ''), await store.list('p\0_', '')]).toEqual([[], []]);
  });
}

export function secretsContract(open: () => Promise<Secrets>) {
  test('secrets are made, replaced and deleted', async () => {
    const secrets = await open();
    expect(await secrets.get('a')).toBeUndefined();
    for (const [name, value] of [
      ['a', 'one'],
      ['a', 'two'],
      ['b', 'three'],
    ])
      await secrets.put(name!, value!);
    expect(await secrets.get('a')).toBe('two');
    await secrets.delete('a');
    await secrets.delete('a');
    expect([await secrets.get('a'), await secrets.get('b')]).toEqual([undefined, 'three']);
  });
}
