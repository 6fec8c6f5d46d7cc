import * as z from 'zod/mini';
import { parseIni, parseOverride } from '../config/ini.js';
import { ALL_TEXT, parseYaml } from '../config/yaml.js';
import { ConfigError } from '../model/errors.js';
import { openStackAudience, requireAllowed, Selector } from './allowed-namespaces.js';
import {
  ccmConfig,
  type CloudSetup,
  confinedReader,
  globalKeys,
  globalSection,
  type SetupRequest,
} from './cloud-setup.js';
import { Missing } from './missing.js';
import { describe, type Name, parsed, text } from './objects.js';

const Reference = z.object({
  type: z.nullish(z.enum(['Secret', 'ClusterIdentity'])),
  name: z.string(),
  cloudName: z.string(),
  region: text,
});
const OpenStackCluster = z.object({ spec: z.object({ identityRef: Reference }) });
const Identity = z.object({
  spec: z.object({ secretRef: z.object({ name: z.string(), namespace: z.string() }), namespaceSelector: Selector }),
});
const Clouds = z.object({ clouds: z.record(z.string(), z.unknown()) });
/** Without the keys that name files or profiles, which the provider does not follow either. */
const Cloud = z.object({
  auth: z.record(z.string(), z.unknown()),
  region_name: text,
  endpoint_type: text,
  interface: text,
  verify: text,
});

const [CLOUDS_FILE, CA_FILE] = ['identity/clouds.yaml', 'identity/cacert'];
/** The keys of [Global] that are no part of a login. */
const NOT_LOGIN = ['region', 'os-endpoint-type', 'ca-file', 'cafilecontents', 'tls-insecure'];

interface Credentials extends z.infer<typeof Reference> {
  secret: Name;
}

/** A login comes whole from one source, so that nobody's password is sent to another's Keystone. */
export async function openStackSetup(request: SetupRequest): Promise<CloudSetup> {
  const credentials = await allowedCredentials(request);
  const { cloudConfig, overrides, readFile, readEnv } = request.supplied;
  const content = cloudConfig ? readFile(cloudConfig) : '';
  const entries = [...parseIni(content, cloudConfig ?? ''), ...overrides.map(parseOverride)];
  const given = globalKeys(entries);
  const trusted = entries.flatMap(({ key, value }) => (key?.toLowerCase() === 'ca-file' ? value : []));

  const hasLogin = given.some((key) => !NOT_LOGIN.includes(key));
  if (hasLogin && cloudConfig)
    return { configFile: cloudConfig, readFile, readEnv, login: `the login in ${cloudConfig}` };
  if (hasLogin)
    throw new Missing({ what: 'cloud.conf', why: "--set cannot add to a tenant's login.", flag: '--cloud-config' });

  const { files, ...setup } = cloudConfig
    ? await withIdentityLogin(request, credentials, { path: cloudConfig, content, given })
    : await fromCcm(request, credentials);
  return {
    ...setup,
    readFile: confinedReader(files, request.supplied, trusted),
    readEnv: (variable) => request.ccm?.env.get(variable),
  };
}

type Files = Pick<CloudSetup, 'configFile' | 'login'> & { files: Map<string, string> };

async function allowedCredentials({ management, cluster }: SetupRequest): Promise<Credentials> {
  const { namespace, infrastructureName: name } = cluster;
  const { identityRef } = (await management.get('OpenStackCluster', { namespace, name }, OpenStackCluster)).spec;
  if (identityRef.type !== 'ClusterIdentity') return { ...identityRef, secret: { namespace, name: identityRef.name } };
  const { spec } = await management.get('OpenStackClusterIdentity', { name: identityRef.name }, Identity);
  const identity = `OpenStackClusterIdentity ${identityRef.name}`;
  await requireAllowed(management, { identity, audience: openStackAudience(spec.namespaceSelector) }, namespace);
  return { ...identityRef, secret: spec.secretRef };
}

async function fromCcm(request: SetupRequest, { secret }: Credentials): Promise<Files> {
  const { path, content, files } = await ccmConfig(request, 'cloud.conf');
  const caFile = parseIni(content, path).findLast(({ key }) => key?.toLowerCase() === 'ca-file')?.value;
  // It is commonly a file on the machines, and the same as the identity's.
  const ca = caFile && !files.has(caFile) && (await request.management.secret(secret))?.get('cacert');
  if (caFile && ca) files.set(caFile, ca);
  return { configFile: path, files, login: `the login in the cloud.conf of the ${request.ccm?.description}` };
}

/** Of the identity's clouds.yaml, only the cluster's own cloud is kept. */
async function withIdentityLogin(
  { management }: SetupRequest,
  { secret, cloudName, region }: Credentials,
  { path, content, given }: { path: string; content: string; given: string[] },
): Promise<Files> {
  const origin = describe('Secret', secret);
  const data = await management.secret(secret);
  const [yaml, ca] = [data?.get('clouds.yaml'), data?.get('cacert')];
  if (!yaml) throw new ConfigError(`The ${origin} does not exist, or lacks the key "clouds.yaml".`);
  const { clouds } = parsed(Clouds, parseYaml(yaml, origin, ALL_TEXT).content, origin);
  if (!Object.hasOwn(clouds, cloudName)) throw new ConfigError(`The ${origin} has no cloud named ${cloudName}.`);
  const cloud = parsed(Cloud, clouds[cloudName], `cloud ${cloudName} of the ${origin}`);
  const facts = Object.entries({
    'use-clouds': 'true',
    'clouds-file': CLOUDS_FILE,
    cloud: cloudName,
    region,
    'ca-file': ca && !given.includes('cafilecontents') ? CA_FILE : undefined,
  });
  const files = new Map([
    [path, `${content}\n${globalSection(facts.filter(([key]) => !given.includes(key)))}`],
    [CLOUDS_FILE, JSON.stringify({ clouds: { [cloudName]: cloud } })],
    [CA_FILE, ca ?? ''],
  ]);
  return { configFile: path, files, login: `the cloud ${cloudName} of the ${origin}` };
}
