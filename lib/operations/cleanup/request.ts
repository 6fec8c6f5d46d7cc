import * as z from 'zod/mini';
import { MODES } from '../../model/cluster.js';
import { ConfigError } from '../../model/errors.js';
import { parseQualifiedName } from '../../model/objects.js';

export type Scope = { of: 'orphans' | 'nodes' | 'all' } | { of: 'service'; namespace: string; name: string };

export interface CleanupRequest {
  scope: Scope;
  includeUnproven: boolean;
  clusterUid?: string;
  confirm?: string;
}

/** The command's flags, and the function's payload. */
export const CleanupOptions = z.strictObject({
  cluster: z.optional(z.string()),
  mode: z.optional(z.enum(MODES)),
  orphans: z.optional(z.boolean()),
  service: z.optional(z.string()),
  nodes: z.optional(z.boolean()),
  all: z.optional(z.boolean()),
  includeUnproven: z.optional(z.boolean()),
  clusterUid: z.optional(z.string()),
  confirm: z.optional(z.string()),
});

export function cleanupRequest(options: z.infer<typeof CleanupOptions>): CleanupRequest {
  const { includeUnproven = false, clusterUid, confirm } = options;
  const [of, ...others] = (['orphans', 'service', 'nodes', 'all'] as const).filter((each) => options[each]);
  if (!of || others.length > 0)
    throw new ConfigError('Give exactly one of --orphans, --service NS/NAME, --nodes and --all.');
  if (clusterUid !== undefined && of !== 'all')
    throw new ConfigError('--cluster-uid names a dead cluster, so it goes with --all only.');
  if (clusterUid !== undefined && !/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(clusterUid)) {
    throw new ConfigError(
      "--cluster-uid must be the UID that the cluster's kube-system had, as in the tag outrigger-cluster.",
    );
  }
  if (of !== 'service') return { scope: { of }, includeUnproven, clusterUid, confirm };
  const service = parseQualifiedName(options.service ?? '');
  if (!service) throw new ConfigError('--service must be NAMESPACE/NAME, such as default/web.');
  return { scope: { of, ...service }, includeUnproven, confirm };
}
