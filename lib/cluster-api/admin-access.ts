import type { KubernetesAccess } from '../kubernetes/client.js';
import { parseCurrentContext } from '../kubernetes/kubeconfig-file.js';
import { kubeconfigOf } from '../kubernetes/kubeconfig.js';
import type { Clock } from '../model/clock.js';
import { ConfigError } from '../model/errors.js';
import type { ApiCluster } from './clusters.js';
import type { Management } from './management.js';
import { describe } from './objects.js';

/** The keys that hold a value. Any other runs a program, names a file, or weakens the check of the server. */
const HARMLESS = new Set([
  'server',
  'certificate-authority-data',
  'tls-server-name',
  'extensions',
  'token',
  'client-certificate-data',
  'client-key-data',
]);

/** The administrator's access to a workload cluster, from a kubeconfig that its tenant can edit. */
export async function adminAccess(
  management: Management,
  { namespace, name }: ApiCluster,
  clock: Clock,
): Promise<KubernetesAccess> {
  const secret = { namespace, name: `${name}-kubeconfig` };
  const subject = `The ${describe('Secret', secret)}`;
  const content = (await management.secret(secret))?.get('value');
  if (content === undefined) throw new ConfigError(`${subject} does not exist, or lacks the key "value".`);
  const context = parseCurrentContext(content, subject);
  const refused = Object.entries({ ...context.cluster, ...context.user }).flatMap(([key, value]) =>
    value && !HARMLESS.has(key) ? key : [],
  );
  if (/^http:/i.test(context.cluster.server?.trim() ?? '')) refused.push('a server without TLS');
  if (refused.length > 0)
    throw new ConfigError(
      `${subject} has ${refused.join(' and ')}, which is refused in a tenant's kubeconfig. If you trust it, register the cluster with "outrigger cluster add --admin-kubeconfig".`,
    );
  return kubeconfigOf(context, subject, clock).access();
}
