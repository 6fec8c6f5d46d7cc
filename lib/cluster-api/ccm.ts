import { posix } from 'node:path';
import * as z from 'zod/mini';
import type { KubernetesClient } from '../kubernetes/client.js';
import { once } from '../model/collections.js';
import type { Provider } from './clusters.js';
import { describe, Meta, readData, text } from './objects.js';

const listOf = <Item>(item: z.ZodMiniType<Item>): z.ZodMiniOptional<z.ZodMiniArray<z.ZodMiniType<Item>>> =>
  z.optional(z.array(item));
const items = listOf(z.object({ key: z.string(), path: z.string() }));

const Container = z.object({
  image: text,
  command: listOf(z.string()),
  args: listOf(z.string()),
  env: listOf(z.object({ name: z.string(), value: text })),
  volumeMounts: listOf(z.object({ name: z.string(), mountPath: z.string(), subPath: text })),
});
const Volume = z.object({
  name: z.string(),
  secret: z.optional(z.object({ secretName: z.string(), items })),
  configMap: z.optional(z.object({ name: z.string(), items })),
});
const Workload = z.object({
  metadata: Meta,
  spec: z.object({
    template: z.object({ spec: z.object({ containers: z.array(Container), volumes: listOf(Volume) }) }),
  }),
});
type Container = z.infer<typeof Container>;
type Volume = z.infer<typeof Volume>;

/** A workload cluster's own cloud-controller-manager. */
export interface Ccm {
  /** Such as `DaemonSet kube-system/aws-cloud-controller-manager`. */
  description: string;
  /** Its long flags, in order. A `$(NAME)` stays if the Pod does not spell its value out. */
  flags: [name: string, value: string][];
  env: Map<string, string>;
  /** What it mounts from Secrets and ConfigMaps, by path. */
  files(): Promise<Map<string, string>>;
}

/** Only one namespace is searched, since anybody may be allowed to start a look-alike in another. */
export async function findCcms(admin: KubernetesClient, provider: Provider, namespace: string): Promise<Ccm[]> {
  const found: Ccm[] = [];
  for (const kind of ['DaemonSet', 'Deployment']) {
    const objects = await admin.list(
      { kind, group: 'apps', version: 'v1', resource: `${kind.toLowerCase()}s` },
      namespace,
    );
    for (const { metadata, spec } of objects.flatMap((object) => Workload.safeParse(object).data ?? [])) {
      const { containers, volumes = [] } = spec.template.spec;
      const ccms = containers.filter(isCcm).map((container) => ({
        description: describe(kind, metadata),
        ...commandLineOf(container),
        files: once(() => mountedFiles(admin, namespace, container, volumes)),
      }));
      found.push(...ccms.filter((ccm) => flagOf(ccm, '--cloud-provider') === provider));
    }
  }
  return found;
}

export function flagOf(ccm: Pick<Ccm, 'flags'> | undefined, name: string): string | undefined {
  return ccm?.flags.findLast(([each]) => each === name)?.[1];
}

export function isUnresolved(value: string): boolean {
  return value.includes('$(');
}

/** The cluster autoscaler has a --cloud-provider too. */
function isCcm({ image, command }: Container): boolean {
  return [image, command?.[0]].some((each) => each?.includes('cloud-controller-manager'));
}

function commandLineOf({ command = [], args = [], env: variables = [] }: Container): Pick<Ccm, 'flags' | 'env'> {
  const env = new Map(variables.flatMap(({ name, value }) => (typeof value === 'string' ? [[name, value]] : [])));
  const words = [...command, ...args].map((word) =>
    word.replace(/\$\(([^)]+)\)/g, (whole, name: string) => env.get(name) ?? whole),
  );
  const flags = words.flatMap((word, index): Ccm['flags'] => {
    const [, name, inline] = /^(--[\w-]+)(?:=(.*))?$/s.exec(word) ?? [];
    const next = words[index + 1] ?? '-';
    // A list of controllers may begin with a dash.
    const isNextItsValue = !next.startsWith('-') || (name === '--controllers' && /^-\w/.test(next));
    return name ? [[name.replaceAll('_', '-'), inline ?? (isNextItsValue ? next : 'true')]] : [];
  });
  return { flags, env };
}

async function mountedFiles(
  admin: KubernetesClient,
  namespace: string,
  { volumeMounts = [] }: Container,
  volumes: Volume[],
): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  for (const { name: volume, mountPath, subPath } of volumeMounts) {
    const { secret, configMap } = volumes.find((each) => each.name === volume) ?? {};
    const name = secret?.secretName ?? configMap?.name;
    const data = name && (await readData(admin, secret ? 'Secret' : 'ConfigMap', { namespace, name }));
    if (!data) continue;
    for (const { key, path } of (secret ?? configMap)?.items ?? [...data.keys()].map((key) => ({ key, path: key }))) {
      const content = data.get(key);
      if (content !== undefined && (!subPath || subPath === path))
        files.set(subPath ? mountPath : posix.join(mountPath, path), content);
    }
  }
  return files;
}
