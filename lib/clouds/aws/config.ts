import { partition } from '@aws-sdk/core/client';
import { Sections, type Values } from '../../config/declarations.js';
import { type IniEntry, parseIni, parseOverride } from '../../config/ini.js';
import { url } from '../../config/types.js';
import type { CloudInput } from '../../model/cloud.js';
import { ConfigError } from '../../model/errors.js';
import { GLOBAL, REGION_OF_ZONE, SERVICE_OVERRIDE } from './config-keys.js';

export type Api = 'autoscaling' | 'ec2' | 'elb' | 'elbv2' | 'sts';

/** Each API's SDK ID, then the older name that overrides may use. */
export const API_NAMES: Record<Api, [string, ...string[]]> = {
  autoscaling: ['Auto Scaling', 'autoscaling'],
  ec2: ['EC2'],
  elb: ['Elastic Load Balancing', 'elasticloadbalancing'],
  elbv2: ['Elastic Load Balancing v2', 'elasticloadbalancing'],
  sts: ['STS'],
};

export interface Endpoint {
  endpoint?: string;
  signingRegion?: string;
  signingName?: string;
}

export interface Config {
  clusterName: string;
  clusterId: string;
  region: string;
  /** Whose STS is asked for the role. It refuses callers whose own account has not enabled its region. */
  loginRegion: string;
  vpc: string;
  global: Values<typeof GLOBAL>;
  endpoints: Record<Api, Endpoint>;
}

type Override = Values<typeof SERVICE_OVERRIDE>;

export function readConfig(input: CloudInput): Config {
  const { clusterName, overrides, readFile, readEnv, stageRegion, warn } = input;
  const configFile = input.configFile || '--set';
  const entries = input.configFile ? parseIni(readFile(configFile), configFile) : [];
  const sections = new Sections([...entries.flatMap(asGenerated), ...overrides.map(parseOverride)]);
  const global = sections.read('Global', GLOBAL);
  const serviceOverrides = checkOverrides(sections.readLabelled('ServiceOverride', SERVICE_OVERRIDE), configFile);
  sections.reportUnread(warn);

  const { Zone, VPC: vpc, KubernetesClusterID, KubernetesClusterTag } = global;
  const region = (Zone && REGION_OF_ZONE.exec(Zone)?.[0]) ?? global.Region;
  const clusterId = KubernetesClusterID ?? KubernetesClusterTag;
  if (!region || !vpc || !clusterId) {
    const required = Object.entries({ Region: region, VPC: vpc, KubernetesClusterID: clusterId });
    const missing = required.flatMap(([key, value]) => (value ? [] : [key]));
    const flags = missing.map((key) => `--set Global.${key}=…`).join(' ');
    throw new ConfigError(
      `${configFile}: [Global] has no ${missing.join(', no ')}. Outrigger runs outside the cluster, so it cannot ask instance metadata. Add ${flags}`,
    );
  }
  if (KubernetesClusterTag !== undefined && KubernetesClusterTag !== clusterId)
    throw new ConfigError(`${configFile}: KubernetesClusterID and KubernetesClusterTag differ. Remove the wrong one.`);

  if (stageRegion !== undefined) refuseOtherPartition(stageRegion, region, global.RoleARN, configFile);

  const here = serviceOverrides.filter((each) => each.Region === region);
  const endpoint = (api: Api): Endpoint => endpointOf(api, here, readEnv);
  const endpoints = {
    autoscaling: endpoint('autoscaling'),
    ec2: endpoint('ec2'),
    elb: endpoint('elb'),
    elbv2: endpoint('elbv2'),
    sts: endpoint('sts'),
  };
  // An endpoint of AWS's own takes only its region's signatures.
  const loginRegion = endpoints.sts.endpoint?.includes('.amazonaws.') ? region : (stageRegion ?? region);
  return { clusterName, clusterId, region, loginRegion, vpc, global, endpoints };
}

/** Templates pad values, and print `null` for one that they lack. Only a cluster's ID could really be that word. */
function asGenerated(entry: IniEntry): IniEntry[] {
  const key = entry.key?.toLowerCase() ?? '';
  if (key.startsWith('kubernetescluster')) return [entry];
  const value = entry.value?.trim().replace(/^null$/, '');
  if (key !== 'nodeipfamilies') return [{ ...entry, value }];
  // In upstream's lists, an empty value adds nothing, and the key alone starts the list again.
  return value === '' ? [] : [{ ...entry, value: value ?? '' }];
}

function refuseOtherPartition(stageRegion: string, region: string, role: string | undefined, file: string): void {
  const own = partition(stageRegion).name;
  const places = [
    ['RoleARN', role?.split(':')[1] ?? own],
    [`the region ${region}`, partition(region).name],
  ];
  const [what, other] = places.find(([, name]) => name !== own) ?? [];
  if (what) {
    throw new ConfigError(
      `${file}: ${what} is in the partition ${other}, and the stage is in ${own} (${stageRegion}). AWS lets no role trust another partition. Deploy a stage in ${other}, or run "outrigger serve" there.`,
    );
  }
}

function checkOverrides(overrides: Map<string, Override>, file: string): Override[] {
  const seen = new Set<string>();
  for (const [label, override] of overrides) {
    const place = `${file}: [ServiceOverride "${label}"]`;
    const missing = (['Service', 'Region', 'URL', 'SigningRegion'] as const).find((key) => !override[key]);
    if (missing) throw new ConfigError(`${place} has no ${missing}. Add it, or remove the section.`);
    const key = `${override.Service?.toLowerCase()} in ${override.Region}`;
    if (seen.has(key)) throw new ConfigError(`${place} is the second override of ${key}. Remove one.`);
    seen.add(key);
  }
  return [...overrides.values()];
}

function endpointOf(api: Api, overrides: Override[], readEnv: CloudInput['readEnv']): Endpoint {
  const names = API_NAMES[api];
  const [override] = names.flatMap((name) =>
    overrides.filter(({ Service }) => Service?.toLowerCase() === name.toLowerCase()),
  );
  if (override)
    return { endpoint: override.URL, signingRegion: override.SigningRegion, signingName: override.SigningName };
  for (const variable of [`AWS_ENDPOINT_URL_${names[0].toUpperCase().replaceAll(' ', '_')}`, 'AWS_ENDPOINT_URL']) {
    const endpoint = readEnv(variable);
    if (!endpoint) continue;
    if (!url.parse(endpoint)) throw new ConfigError(`${variable} must be ${url.expected}.`);
    return { endpoint };
  }
  return {};
}
