import * as z from 'zod/mini';
import { parseIni, parseOverride } from '../config/ini.js';
import { ConfigError } from '../model/errors.js';
import { AllowedNamespaces, awsAudience, requireAllowed } from './allowed-namespaces.js';
import { flagOf } from './ccm.js';
import {
  ccmConfig,
  type CloudSetup,
  confinedReader,
  globalKeys,
  globalSection,
  type SetupRequest,
} from './cloud-setup.js';
import { Missing } from './missing.js';
import { text } from './objects.js';

const Reference = z.nullish(
  z.object({
    kind: z.enum(['AWSClusterControllerIdentity', 'AWSClusterStaticIdentity', 'AWSClusterRoleIdentity']),
    name: z.string(),
  }),
);
const AwsCluster = z.object({
  spec: z.object({
    region: z.string().check(z.regex(/^([a-z]+-)+\d+$/)),
    identityRef: Reference,
    network: z.nullish(z.object({ vpc: z.nullish(z.object({ id: text })) })),
  }),
});
const Identity = z.object({
  spec: z.nullish(
    z.object({
      allowedNamespaces: AllowedNamespaces,
      secretRef: text,
      roleARN: text,
      externalID: text,
      inlinePolicy: text,
      policyARNs: z.nullish(z.array(z.string())),
      sourceIdentityRef: Reference,
    }),
  ),
});
type Identity = z.infer<typeof Identity>['spec'] & { description: string };

/** The keys that a tenant may choose. The others say whom Outrigger acts as, where, and for which cluster. */
const TENANT_KEYS =
  /^(SubnetID|RouteTableID|DisableSecurityGroupIngress|ElbSecurityGroup|NLBSecurityGroupMode|NodeIPFamilies|ClusterService\w+)$/i;

export async function awsSetup(request: SetupRequest): Promise<CloudSetup> {
  const { management, cluster, supplied } = request;
  const { namespace, infrastructureName: name } = cluster;
  const { spec } = await management.get('AWSCluster', { namespace, name }, AwsCluster);
  const identity = await allowedIdentity(request, spec.identityRef);

  const configFile = supplied.cloudConfig ?? 'cloud.config';
  const base = supplied.cloudConfig ? supplied.readFile(configFile) : await tenantSettings(request);
  const given = globalKeys([...parseIni(base, configFile), ...supplied.overrides.map(parseOverride)]);
  const hasLogin = given.includes('rolearn') || supplied.ownCredentials;
  const role = hasLogin ? undefined : await roleOf(request, identity, spec.region);
  const facts = Object.entries({
    Region: spec.region,
    VPC: spec.network?.vpc?.id,
    KubernetesClusterID: given.includes('kubernetesclustertag') ? undefined : cluster.name,
    RoleARN: role,
  });
  const content = `${base}\n${globalSection(facts.filter(([key]) => !given.includes(key.toLowerCase())))}`;
  return {
    configFile,
    readFile: confinedReader(new Map([[configFile, content]]), supplied),
    readEnv: supplied.readEnv,
    login: role ?? (given.includes('rolearn') ? 'the role that you gave' : "Outrigger's own credentials"),
  };
}

/** The namespace must be allowed by each identity of a chain. */
async function allowedIdentity(
  request: SetupRequest,
  reference: z.infer<typeof Reference>,
  seen: string[] = [],
): Promise<Identity | undefined> {
  if (!reference) return undefined;
  const { management, cluster } = request;
  const description = `${reference.kind} ${reference.name}`;
  if (seen.includes(description)) throw new ConfigError(`The ${description} is its own source. Correct that.`);
  const { spec } = await management.get(reference.kind, { name: reference.name }, Identity);
  const audience = awsAudience(spec?.allowedNamespaces);
  await requireAllowed(management, { identity: description, audience }, cluster.namespace);
  await allowedIdentity(request, spec?.sourceIdentityRef, [...seen, description]);
  return { ...spec, description };
}

/** Identities have no namespace, so it is an administrator who chose their roles and accounts. */
async function roleOf(request: SetupRequest, identity: Identity | undefined, region: string): Promise<string> {
  const { awsRoleName } = request.supplied;
  const missing = (why: string, flag: string): Missing => new Missing({ what: 'an AWS role', why, flag });
  if (!identity?.roleARN && !identity?.secretRef)
    throw missing("The cluster uses its provider's own credentials.", '--set Global.RoleARN=ARN or --own-credentials');
  const { description, roleARN, secretRef, externalID, inlinePolicy, policyARNs } = identity;
  if (awsRoleName) {
    const [, partition, , , account] = (roleARN ?? (await ownerOfKeys(request, secretRef ?? '', region))).split(':');
    return `arn:${partition}:iam::${account}:role/${awsRoleName}`;
  }
  if (!roleARN) throw missing(`The ${description} has access keys, which Outrigger never stores.`, '--aws-role-name');
  // Without its session policy, the role would have more rights than the tenant was given.
  if (externalID || inlinePolicy || policyARNs?.length)
    throw missing(
      `The ${description} has an external ID or a session policy, which Outrigger cannot send.`,
      '--aws-role-name',
    );
  return roleARN;
}

async function ownerOfKeys({ management, supplied }: SetupRequest, name: string, region: string): Promise<string> {
  const secret = await management.secret({ namespace: supplied.capaNamespace, name });
  const [accessKeyId, secretAccessKey] = [secret?.get('AccessKeyID'), secret?.get('SecretAccessKey')];
  if (!accessKeyId || !secretAccessKey)
    throw new Missing({
      what: "the AWS provider's namespace",
      why: `${supplied.capaNamespace} has no Secret ${name} with an AccessKeyID and a SecretAccessKey.`,
      flag: '--capa-namespace',
    });
  const { callerArn } = await import('./aws-caller.js');
  const endpoint = supplied.readEnv('AWS_ENDPOINT_URL_STS') || supplied.readEnv('AWS_ENDPOINT_URL') || undefined;
  const credentials = { accessKeyId, secretAccessKey, sessionToken: secret?.get('SessionToken') || undefined };
  return callerArn({ region, endpoint, credentials }, `the Secret ${supplied.capaNamespace}/${name}`);
}

/** The in-cluster controller usually runs without a file. */
async function tenantSettings(request: SetupRequest): Promise<string> {
  if (!flagOf(request.ccm, '--cloud-config')) return '';
  const { path, content } = await ccmConfig(request, "the in-cluster controller's cloud config");
  const entries = parseIni(content, path).filter(({ key }) => key !== undefined);
  const taken = entries.filter(({ section, key = '' }) => section.toLowerCase() === 'global' && TENANT_KEYS.test(key));
  // A key that is alone on its line may be a secret that has slipped there.
  const left = entries.flatMap((entry) =>
    taken.includes(entry) || !entry.value ? [] : `${entry.section}.${entry.key}`,
  );
  if (left.length > 0)
    request.note(`These keys of its ${path} are not taken from a tenant: ${left.join(', ')}. --set supplies them.`);
  return globalSection(taken.map(({ key = '', value = 'true' }) => [key, value]));
}
