import * as z from 'zod/mini';
import { boolean } from '../config/types.js';
import { ALL_TEXT, parseYaml } from '../config/yaml.js';
import { ConfigError } from '../model/errors.js';

/** The parts of a kubeconfig that its current context uses. The rest may be anything, as with kubectl. */

const text = z.nullish(z.string());
const texts = z.nullish(z.array(z.string()));
const flag = z.pipe(
  text.check(z.refine((value) => !value || boolean.parse(value) !== undefined)),
  z.transform((value) => boolean.parse(value ?? '') === true),
);
const entries = z.nullish(z.array(z.nullable(z.record(z.string(), z.unknown()))));

const File = z.object({ clusters: entries, users: entries, contexts: entries, 'current-context': text });
const Context = z.object({ cluster: text, user: text });

const Cluster = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.optional(flag),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: entries,
});

const Exec = z.object({
  apiVersion: text,
  command: z.string().check(z.minLength(1)),
  args: texts,
  env: z.nullish(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  provideClusterInfo: z.optional(flag),
  interactiveMode: z.nullish(z.enum(['Never', 'IfAvailable', 'Always', ''])),
});

const User = z.object({
  token: text,
  tokenFile: text,
  'token-file': text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': z.nullish(z.record(z.string(), texts)),
  exec: z.nullish(Exec),
  'auth-provider': z.nullish(z.object({ name: z.string(), config: z.nullish(z.record(z.string(), z.unknown())) })),
});

export type ClusterEntry = z.infer<typeof Cluster>;
export type UserEntry = z.infer<typeof User>;
export type ExecEntry = z.infer<typeof Exec>;

export interface CurrentContext {
  cluster: ClusterEntry;
  user: UserEntry;
}

export function parseCurrentContext(content: string, file: string): CurrentContext {
  const invalid = (cause: string): ConfigError => new ConfigError(`${file} is not a valid kubeconfig: ${cause}.`);
  const whole = File.safeParse(parseYaml(content, file, ALL_TEXT).content).data;
  if (!whole) throw invalid('it must have lists of clusters, users and contexts');

  function entry<Value>(kind: 'context' | 'cluster' | 'user', name: unknown, schema: z.ZodMiniType<Value>): Value {
    const found = name ? whole?.[`${kind}s`]?.find((each) => each?.name === name) : undefined;
    if (!found) {
      throw new ConfigError(
        `${file} has no current context with a cluster and a user. Choose one with "kubectl config use-context".`,
      );
    }
    const parsed = schema.safeParse(found[kind] ?? {});
    if (parsed.success) return parsed.data;
    throw invalid(`${[kind, ...(parsed.error.issues[0]?.path ?? [])].join('.')} is missing or malformed`);
  }
  const context = entry('context', whole['current-context'], Context);
  // "kubectl proxy" takes no login.
  return {
    cluster: entry('cluster', context.cluster, Cluster),
    user: context.user ? entry('user', context.user, User) : {},
  };
}
