import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { readTextFile } from '../config/files.js';
import { parseProxy } from '../http/proxy.js';
import { type Clock, MINUTE, SECOND } from '../model/clock.js';
import { once } from '../model/collections.js';
import { ConfigError } from '../model/errors.js';
import type { KubernetesAccess } from './client.js';
import { type PluginCredentials, runExecPlugin } from './exec-plugin.js';
import { type ClusterEntry, type CurrentContext, parseCurrentContext, type UserEntry } from './kubeconfig-file.js';

const REREAD_CREDENTIALS_MS = MINUTE;
const RENEW_BEFORE_EXPIRY_MS = 10 * SECOND;

export interface Kubeconfig {
  server: string;
  /** The exec plugin or auth provider that makes the credentials, if one does. */
  plugin?: string;
  access: () => Promise<KubernetesAccess>;
}

/** Reads the current context of a kubeconfig. The functions never load this: they get the resolved access. */
export function loadKubeconfig(file: string, clock: Clock): Kubeconfig {
  return kubeconfigOf(parseCurrentContext(readTextFile(file), file), file, clock);
}

/** It runs the plugins and reads the files that the context names. */
export function kubeconfigOf({ cluster, user }: CurrentContext, file: string, clock: Clock): Kubeconfig {
  const server = serverOf(cluster.server ?? '', file);
  const proxy = cluster['proxy-url'] ? parseProxy(cluster['proxy-url'], `${file}: proxy-url`).href : undefined;
  const impersonating = impersonationHeaders(user, file);
  const provider = user['auth-provider'];
  const fromProvider = provider && authProvider(provider, server, file);
  // As in kubectl, credentials that are written out beat a plugin.
  const hasOwn = user.token || user.tokenFile || user.username || user['client-key'] || user['client-key-data'];
  const exec = hasOwn ? undefined : user.exec;

  async function read(): Promise<{ access: KubernetesAccess; expiresAt?: number }> {
    const ca = pemOf(cluster, 'certificate-authority', file);
    const own = ownCredentials(user, file);
    const made = exec ? await runExecPlugin(exec, clusterInfo(cluster, ca), file) : await fromProvider?.();
    const { token = made?.token, cert = made?.cert, key = made?.key } = own;
    requirePair(cert, key, file);
    const basic = user.username && `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
    const authorization = token ? `Bearer ${token}` : basic;
    const servername = cluster['tls-server-name'] || undefined;
    const access = {
      server,
      tls: { ca, cert, key, servername, rejectUnauthorized: !cluster['insecure-skip-tls-verify'] },
      headers: { ...(authorization ? { Authorization: authorization } : {}), ...impersonating },
      proxy,
    };
    return { access, expiresAt: made?.expiresAt };
  }

  let current: Promise<KubernetesAccess> | undefined;
  let renewAt = -Infinity;
  async function renew(): Promise<KubernetesAccess> {
    // Calls that come meanwhile share this run of the plugin.
    renewAt = Infinity;
    const { access, expiresAt } = await read().finally(() => (renewAt = -Infinity));
    const now = clock.now();
    renewAt = expiresAt ? Math.max(expiresAt - RENEW_BEFORE_EXPIRY_MS, now + SECOND) : now + REREAD_CREDENTIALS_MS;
    return access;
  }
  return {
    server,
    plugin: exec?.command ?? (provider?.name === 'tokenFile' ? undefined : provider?.name),
    access: () => (current && clock.now() <= renewAt ? current : (current = renew())),
  };
}

/** As kubectl has it, a bare host and port is HTTPS. A login in the URL would show wherever the server is named. */
function serverOf(written: string, file: string): string {
  const whole = written.includes('://') ? written.trim() : `https://${written.trim()}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new ConfigError(
      `${file}: the server must be a URL with no login in it, such as https://api.example.com:6443.`,
    );
  return (url.origin + url.pathname).replace(/\/+$/, '');
}

function ownCredentials(user: UserEntry, file: string): PluginCredentials {
  const tokenFile = user.tokenFile || (user.token ? undefined : user['token-file']);
  const token = tokenFile ? readTextFile(resolve(dirname(file), tokenFile)) : user.token;
  return {
    token: token?.trim() || undefined,
    cert: pemOf(user, 'client-certificate', file),
    key: pemOf(user, 'client-key', file),
  };
}

/** From the file that a key names, or from its `-data` twin. */
function pemOf<Key extends string>(
  entry: Partial<Record<NoInfer<Key | `${Key}-data`>, string | null>>,
  key: Key,
  file: string,
): string | undefined {
  const [path, data] = [entry[key], entry[`${key}-data`]];
  if (!path && !data) return undefined;
  const pem = path ? readTextFile(resolve(dirname(file), path)) : Buffer.from(data ?? '', 'base64').toString();
  if (pem.includes('-----BEGIN ')) return pem;
  throw new ConfigError(
    path
      ? `${file}: ${key} must name a PEM file.`
      : `${file}: ${key}-data must be PEM in base64. "kubectl config view" leaves it out unless it is given --raw.`,
  );
}

function requirePair(cert: string | undefined, key: string | undefined, file: string): void {
  if (cert === undefined && key === undefined) return;
  const error = new ConfigError(`${file}: the user needs both a client-certificate and its unencrypted client-key.`);
  if (!cert || !key) throw error;
  try {
    createSecureContext({ cert, key });
  } catch {
    throw error;
  }
}

function impersonationHeaders(user: UserEntry, file: string): KubernetesAccess['headers'] {
  // Node sends each character of a header as one byte, and the API server reads UTF-8.
  const bytes = (value: string): string => Buffer.from(value).toString('latin1');
  const lists = [
    ['Impersonate-Uid', user['as-uid'] ? [user['as-uid']] : []] as const,
    ['Impersonate-Group', user['as-groups']] as const,
    ...Object.entries(user['as-user-extra'] ?? {}).map(([key, values]) => [extraHeader(key), values] as const),
  ].flatMap(([name, values]) => (values?.length ? [[name, values.map(bytes)] as const] : []));
  if (user.as) return { 'Impersonate-User': bytes(user.as), ...Object.fromEntries(lists) };
  if (lists.length === 0) return {};
  throw new ConfigError(`${file}: as-groups, as-uid and as-user-extra need "as", the user to act as. Add it.`);
}

function extraHeader(key: string): string {
  const escaped = [...Buffer.from(key)].map((byte) =>
    /[\w.-]/.test(String.fromCharCode(byte)) ? String.fromCharCode(byte) : `%${byte.toString(16).padStart(2, '0')}`,
  );
  return `Impersonate-Extra-${escaped.join('')}`;
}

/** What a plugin with `provideClusterInfo` is told. */
function clusterInfo(cluster: ClusterEntry, ca: string | undefined): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'] || undefined,
    config: cluster.extensions?.find((each) => each?.name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

/** The library takes longer to load than all the rest, and its errors can quote a token. */
function authProvider(provider: { name: string }, server: string, file: string): () => Promise<PluginCredentials> {
  const configured = once(async () => {
    const config = new (await import('@kubernetes/client-node/dist/config.js')).KubeConfig();
    config.loadFromClusterAndUser({ name: 'it', server, skipTLSVerify: true }, { name: 'it', authProvider: provider });
    return config;
  });
  return async () => {
    const options: RequestOptions = {};
    await (await configured()).applyToHTTPSOptions(options).catch(() => undefined);
    const token = (options.headers as { Authorization?: string } | undefined)?.Authorization?.replace(/^Bearer /, '');
    if (token) return { token: token.trim() };
    throw new ConfigError(
      `${file}: the auth-provider ${provider.name} gave no token. Log in with kubectl first, or use exec or a token.`,
    );
  };
}
