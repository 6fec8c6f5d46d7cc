import { boolean, matching, type ValueType } from '../../config/types.js';

/** For values that upstream takes for something else when their letter case differs. */
export function exactly<const Word extends string>(...words: Word[]): ValueType<Word> {
  return {
    expected: `exactly ${words.join(' or ')}`,
    parse: (value) => words.find((word) => word === value),
  };
}

export const httpPath = matching(/^\/\S*$/, 'a path that starts with /');

/** Upstream's annotations also take the first letter alone. */
export const flag: ValueType<boolean> = {
  expected: boolean.expected,
  parse: (value) => (/^[tf]$/i.test(value) ? /t/i.test(value) : boolean.parse(value)),
};

/** As upstream has it, whatever follows a second `=` is dropped. */
export const pairs: ValueType<Record<string, string>> = {
  expected: 'comma-separated key=value pairs',
  parse(value) {
    const items = value.split(',').map((item) => item.trim().split('='));
    return Object.fromEntries(items.flatMap(([key, given = '']) => (key ? [[key, given]] : [])));
  },
};
