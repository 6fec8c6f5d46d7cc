import * as z from 'zod/mini';
import { parseYaml } from '../config/yaml.js';
import { AllowedNamespaces, azureAudience, requireAllowed } from './allowed-namespaces.js';
import { flagOf } from './ccm.js';
import { ccmConfig, type CloudSetup, confinedReader, type SetupRequest } from './cloud-setup.js';
import { CORE_GROUP } from './management.js';
import { Missing } from './missing.js';
import { describe, Meta, parsed, text } from './objects.js';

const Reference = z.nullish(z.object({ name: text, namespace: text }));
const AzureCluster = z.object({ spec: z.object({ identityRef: Reference }) });
const Identity = z.object({
  metadata: Meta,
  spec: z.object({
    type: z.string(),
    tenantID: z.string(),
    clientID: z.string(),
    clientSecret: Reference,
    certPath: text,
    allowedNamespaces: AllowedNamespaces,
  }),
});
type Identity = z.infer<typeof Identity>;

const CONFIG_FILE = 'azure.json';
const CERTIFICATE_FILE = 'azure-certificate.pem';
/** The keys, in lower case, that say whom Outrigger logs in as and where it sends the credentials. */
const LOGIN_KEY = /^(aad|use.*(identity|extension)|tenantid$|resourcemanagerendpoint$|disableazurestackcloud$)/;
const SETS_CREDENTIAL =
  /^(Global\.)?(aadClientSecret|aadClientCertPath|useAwsWebIdentity|useManagedIdentityExtension)=/i;
/** The keys, in lower case, that say where a login is used. */
const PLACE_KEY = /^cloud$|^tenantid$|subscriptionid$|resourcegroup$/;
/** They say where Azure is. The variables that hold credentials are the operator's, and are not lent. */
const LOCATING_VARIABLES = ['AZURE_AUTHORITY_HOST', 'NODE_EXTRA_CA_CERTS'];

interface Login {
  description: string;
  keys: Record<string, unknown>;
  certificate?: string;
}

export async function azureSetup(request: SetupRequest): Promise<CloudSetup> {
  const { supplied } = request;
  const identity = await allowedIdentity(request);
  const { cloudConfig, overrides, readFile, readEnv } = supplied;
  if (cloudConfig) return { configFile: cloudConfig, readFile, readEnv, login: `the login in ${cloudConfig}` };

  const { origin, content } = await tenantConfig(request);
  const object = parseYaml(content, origin, { uniqueKeys: false }).content;
  const entries = Object.entries(parsed(z.record(z.string(), z.unknown()), object, origin));
  const written = new Map(entries.map(([key, value]) => [key.toLowerCase(), value]));
  if (written.get('resourcemanagerendpoint') && !overrides.some((each) => /resourceManagerEndpoint=/i.test(each)))
    throw new Missing({
      what: "Azure's address",
      why: `The ${origin} names one, but a tenant does not choose where credentials are sent.`,
      flag: '--set resourceManagerEndpoint=URL',
    });
  const login = overrides.some((each) => SETS_CREDENTIAL.test(each))
    ? lentLogin(request, entries, written.get('tenantid') || identity?.spec.tenantID)
    : await loginOf(request, identity, written, origin);
  const settings = Object.fromEntries(entries.filter(([key]) => !LOGIN_KEY.test(key.toLowerCase())));
  const files = new Map([[CONFIG_FILE, JSON.stringify({ ...settings, ...login.keys }, undefined, 2)]]);
  if (login.certificate) files.set(CERTIFICATE_FILE, login.certificate);
  const named = overrides.map((each) => /aadClientCertPath=(.*)/i.exec(each)?.[1]);
  return {
    configFile: CONFIG_FILE,
    readFile: confinedReader(files, supplied, [...named, readEnv('NODE_EXTRA_CA_CERTS')]),
    readEnv: (variable) => (LOCATING_VARIABLES.includes(variable) ? readEnv(variable) : undefined),
    login: login.description,
  };
}

async function allowedIdentity({ management, cluster }: SetupRequest): Promise<Identity | undefined> {
  const { namespace, infrastructureName: name } = cluster;
  const { identityRef } = (await management.get('AzureCluster', { namespace, name }, AzureCluster)).spec;
  if (!identityRef?.name) return undefined;
  const reference = { namespace: identityRef.namespace || namespace, name: identityRef.name };
  const identity = await management.get('AzureClusterIdentity', reference, Identity);
  const audience = azureAudience(identity.spec.allowedNamespaces);
  await requireAllowed(management, { identity: describe('AzureClusterIdentity', reference), audience }, namespace);
  return identity;
}

/** The file that the in-cluster controller mounts, or else the one that the provider writes for the machines. */
async function tenantConfig(request: SetupRequest): Promise<{ origin: string; content: string }> {
  const { management, cluster, ccm } = request;
  const secretName = flagOf(ccm, '--cloud-config-secret-name');
  if (secretName)
    throw new Missing({
      what: CONFIG_FILE,
      why: `The ${ccm?.description} merges it from the Secret ${secretName}.`,
      flag: '--cloud-config',
    });
  if ((await ccm?.files())?.has(flagOf(ccm, '--cloud-config') ?? ''))
    return { origin: `${CONFIG_FILE} of the ${ccm?.description}`, ...(await ccmConfig(request, CONFIG_FILE)) };

  const within = { namespace: cluster.namespace, labelSelector: `${CORE_GROUP}/cluster-name=${cluster.name}` };
  for (const kind of ['AzureMachine', 'AzureMachinePool']) {
    const machines = (await management.list(kind, z.object({ metadata: Meta }), within)).map((each) => each.metadata);
    const controlPlane = machines.filter(({ labels }) => labels?.[`${CORE_GROUP}/control-plane`] !== undefined);
    const owners = (controlPlane.length > 0 ? controlPlane : machines).flatMap(({ name, annotations }) => [
      annotations?.[`${CORE_GROUP}/cloned-from-name`] ?? name,
      name,
    ]);
    for (const owner of new Set(owners)) {
      const secret = { namespace: cluster.namespace, name: `${owner}-azure-json` };
      const content = (await management.secret(secret))?.get('control-plane-azure.json');
      if (content !== undefined) return { origin: describe('Secret', secret), content };
    }
  }
  const why = "None of the cluster's machine templates, machines and pools has a Secret NAME-azure-json.";
  throw new Missing({ what: CONFIG_FILE, why, flag: '--cloud-config' });
}

/** The tenant's file aims the operator's credentials, so the operator is shown at what. */
function lentLogin({ supplied, note }: SetupRequest, entries: [string, unknown][], tenantId: unknown): Login {
  const given = supplied.overrides.map((each) => /(\w+)=/.exec(each)?.[1]?.toLowerCase());
  const places = entries.flatMap(([key, value]) =>
    value && PLACE_KEY.test(key.toLowerCase()) && !given.includes(key.toLowerCase())
      ? `${key}=${typeof value === 'string' ? value : JSON.stringify(value)}`
      : [],
  );
  if (places.length > 0)
    note(`Your login is used where its ${CONFIG_FILE} says: ${places.join(', ')}. --set overrides these.`);
  return { description: 'the login that you gave', keys: { tenantId } };
}

async function loginOf(
  { management }: SetupRequest,
  identity: Identity | undefined,
  written: Map<string, unknown>,
  origin: string,
): Promise<Login> {
  const tenantId = written.get('tenantid') || identity?.spec.tenantID;
  const usesCertificate = identity?.spec.type === 'ServicePrincipalCertificate';
  const [aadClientId, aadClientSecret] = [written.get('aadclientid'), written.get('aadclientsecret')];
  // For an identity with a certificate, the provider writes that in the secret's place.
  if (aadClientId && aadClientSecret && !usesCertificate)
    return { description: `the login in the ${origin}`, keys: { tenantId, aadClientId, aadClientSecret } };

  const missing = (why: string): Missing =>
    new Missing({
      what: 'Azure credentials',
      why,
      flag: '--set aadClientId=ID with --set useAwsWebIdentity=true or --set aadClientCertPath=FILE, or --cloud-config',
    });
  if (!identity) throw missing('The AzureCluster has no identity.');
  const { metadata, spec } = identity;
  const description = describe('AzureClusterIdentity', metadata);
  if (!spec.type.includes('ServicePrincipal') || !spec.clientSecret?.name || (usesCertificate && spec.certPath))
    throw missing(`The ${description} is a ${spec.type} that only the provider's own Pod can use.`);
  const reference = { namespace: spec.clientSecret.namespace || metadata.namespace, name: spec.clientSecret.name };
  // Otherwise a tenant's own identity could name anybody's Secret.
  if (reference.namespace !== metadata.namespace)
    throw missing(`The ${description} names a Secret in another namespace, which is not read.`);
  const secret = (await management.secret(reference))?.get('clientSecret');
  if (!secret) throw missing(`The ${describe('Secret', reference)} does not exist, or lacks the key "clientSecret".`);
  const keys = { tenantId: spec.tenantID.trim(), aadClientId: spec.clientID.trim() };
  return usesCertificate
    ? { description, keys: { ...keys, aadClientCertPath: CERTIFICATE_FILE }, certificate: secret }
    : { description, keys: { ...keys, aadClientSecret: secret.trim() } };
}
