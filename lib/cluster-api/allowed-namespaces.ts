import * as z from 'zod/mini';
import { ConfigError } from '../model/errors.js';
import type { Management } from './management.js';
import { TextMap } from './objects.js';

const Requirement = z.object({ key: z.string(), operator: z.string(), values: z.nullish(z.array(z.string())) });
export const Selector = z.nullish(
  z.object({ matchLabels: TextMap, matchExpressions: z.nullish(z.array(Requirement)) }),
);
export const AllowedNamespaces = z.nullish(z.object({ list: z.nullish(z.array(z.string())), selector: Selector }));

type Selector = z.infer<typeof Selector>;
type AllowedNamespaces = z.infer<typeof AllowedNamespaces>;

/** The namespaces that may use an identity: all, or those that are listed or selected. */
export type Audience = 'all' | { list?: string[] | null; selector?: Selector };

/** Only an object with nothing in it means all: an empty list is something. To this provider, `selector: {}` is nothing. */
export function awsAudience(allowed: AllowedNamespaces): Audience {
  const { matchLabels, matchExpressions } = allowed?.selector ?? {};
  return allowed && !allowed.list && !matchLabels && !matchExpressions ? 'all' : (allowed ?? {});
}

/** Likewise, but `selector: {}` is something, and selects none. */
export function azureAudience(allowed: AllowedNamespaces): Audience {
  return allowed && !allowed.list && !allowed.selector ? 'all' : (allowed ?? {});
}

/** The other way round: a selector that is absent or empty means all. */
export function openStackAudience(selector: Selector): Audience {
  return requirementsOf(selector).length === 0 ? 'all' : { selector };
}

export async function requireAllowed(
  management: Management,
  { identity, audience }: { identity: string; audience: Audience },
  namespace: string,
): Promise<void> {
  if (audience === 'all' || audience.list?.includes(namespace)) return;
  const requirements = requirementsOf(audience.selector);
  if (requirements.length > 0) {
    const labels = new Map(Object.entries(await management.labelsOf(namespace)));
    if (requirements.every((requirement) => isMet(requirement, labels.get(requirement.key)))) return;
  }
  throw new ConfigError(
    `The ${identity} does not allow the namespace ${namespace}. Allow it there, or give the cluster another identity.`,
  );
}

function requirementsOf(selector: Selector): z.infer<typeof Requirement>[] {
  const equalities = Object.entries(selector?.matchLabels ?? {});
  return [
    ...equalities.map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...(selector?.matchExpressions ?? []),
  ];
}

/** One that Kubernetes would refuse is never met. */
function isMet({ operator, values }: z.infer<typeof Requirement>, label: string | undefined): boolean {
  if (!values?.length) return operator === (label === undefined ? 'DoesNotExist' : 'Exists');
  return operator === (label !== undefined && values.includes(label) ? 'In' : 'NotIn');
}
