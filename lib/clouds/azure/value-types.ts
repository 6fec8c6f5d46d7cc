import * as z from 'zod/mini';
import { canonicalCidr, canonicalIp, familyOf, type IpFamily } from '../../config/ip.js';
import { matching, type ValueType } from '../../config/types.js';
import { parseJson } from '../../http/json.js';

const FLAGS = new Map([
  ['true', true],
  ['false', false],
]);

/** Upstream takes "yes" and "1" for false, so accepting them as true would change a Service at takeover. */
export const flag: ValueType<boolean> = { expected: 'true or false', parse: (value) => FLAGS.get(value.toLowerCase()) };

export const name = matching(/^(?!\.+$)[\p{L}\p{N}_.()-]{1,90}$/u, 'an Azure name');

export const prefixId = matching(
  /^\/subscriptions\/[^/]+\/resourceGroups\/[^/]+\/providers\/Microsoft\.Network\/publicIPPrefixes\/[\w.-]+$/i,
  'the resource ID of a public IP prefix',
);

export const httpsUrl: ValueType<string> = {
  expected: 'an https URL',
  parse: (value) => (/^https:\/\//i.test(value) && URL.canParse(value) ? value.replace(/\/+$/, '') : undefined),
};

export function address(family: IpFamily): ValueType<string> {
  return {
    expected: `an ${family} address`,
    parse(value) {
      const parsed = canonicalIp(value);
      return parsed !== undefined && familyOf(parsed) === family ? parsed : undefined;
    },
  };
}

/** Upstream drops a range with host bits, so clearing them would let in clients that it kept out. */
export const network: ValueType<string> = {
  expected: 'a CIDR with no host bits, such as 192.0.2.0/24',
  parse(value) {
    const cidr = canonicalCidr(value);
    return cidr?.split('/')[0] === canonicalIp(value.split('/')[0] ?? '') ? cidr : undefined;
  },
};

export function wordsOf<Item>(item: ValueType<Item>): ValueType<Item[]> {
  return {
    expected: `a space-separated list, each ${item.expected}`,
    parse(value) {
      const items = value.split(/\s+/).map((word) => item.parse(word));
      return items.every((parsed) => parsed !== undefined) ? items : undefined;
    },
  };
}

export const pairs: ValueType<Record<string, string>> = {
  expected: 'a comma-separated list of key=value',
  parse(value) {
    const parts = value.split(',').filter((part) => part.trim() !== '');
    const matches = parts.map((part) => /^\s*([^=\s][^=]*)=(.*)$/s.exec(part));
    if (!matches.every((match) => match !== null)) return undefined;
    return Object.fromEntries(matches.map(([, key = '', text = '']) => [key.trim(), text.trim()]));
  },
};

/** For a key of azure.json whose value is a list or a map. */
export function structured<Value>(schema: z.ZodMiniType<Value>, expected: string): ValueType<Value> {
  return { expected, parse: (value) => schema.safeParse(parseJson(value)).data };
}

/** An object whose keys may be written in any letter case. */
export function anyCase<Shape extends z.core.$ZodShape>(shape: Shape): z.ZodMiniType<z.output<z.ZodMiniObject<Shape>>> {
  const keys = new Map(Object.keys(shape).map((key) => [key.toLowerCase(), key]));
  const recased = z.transform((given: unknown) =>
    typeof given === 'object' && given !== null
      ? Object.fromEntries(Object.entries(given).map(([key, value]) => [keys.get(key.toLowerCase()) ?? key, value]))
      : given,
  );
  return z.pipe(recased, z.object(shape) as z.ZodMiniType<z.output<z.ZodMiniObject<Shape>>>);
}
