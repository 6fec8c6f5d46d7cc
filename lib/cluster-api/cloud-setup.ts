import type { IniEntry } from '../config/ini.js';
import type { CloudInput } from '../model/cloud.js';
import { ConfigError } from '../model/errors.js';
import { type Ccm, flagOf } from './ccm.js';
import type { ApiCluster } from './clusters.js';
import type { Management } from './management.js';
import { Missing } from './missing.js';

/** What the operator gives. Unlike everything else here, it is trusted. */
export interface Supplied extends Pick<CloudInput, 'overrides' | 'readFile' | 'readEnv'> {
  cloudConfig?: string;
  awsRoleName?: string;
  ownCredentials?: boolean;
  capaNamespace: string;
}

export interface SetupRequest {
  management: Management;
  cluster: ApiCluster;
  ccm: Ccm | undefined;
  /** A sentence on why there is no `ccm`. */
  whyNoCcm: string;
  supplied: Supplied;
  note: (message: string) => void;
}

/**
 * A cluster's cloud configuration. What was worked out goes into the file and not into overrides, which a later
 * `cluster add --set` would replace.
 */
export interface CloudSetup extends Pick<CloudInput, 'configFile' | 'readFile' | 'readEnv'> {
  /** Whose cloud credentials it uses, in words. */
  login: string;
}

/** Reads only from `files`, and those of the operator's own files that `trusted` names. */
export function confinedReader(
  files: ReadonlyMap<string, string>,
  { readFile }: Supplied,
  trusted: (string | undefined)[] = [],
): CloudSetup['readFile'] {
  return (path) => {
    const content = trusted.includes(path) ? readFile(path) : files.get(path);
    if (content !== undefined) return content;
    throw new Missing({
      what: `the file ${path}`,
      why: 'The cloud config names it, but it is in no Secret or ConfigMap of the cluster.',
      flag: '--cloud-config',
    });
  };
}

/** The file that the in-cluster controller's --cloud-config names, and all else that it mounts. */
export async function ccmConfig(
  { ccm, whyNoCcm }: SetupRequest,
  what: string,
): Promise<{ path: string; content: string; files: Map<string, string> }> {
  const path = flagOf(ccm, '--cloud-config');
  const files = await ccm?.files();
  const content = path && files?.get(path);
  if (path && files && content !== undefined) return { path, content, files };
  const why = ccm ? `The ${ccm.description} does not mount it from a Secret or a ConfigMap.` : whyNoCcm;
  throw new Missing({ what, why, flag: '--cloud-config' });
}

export function globalKeys(entries: IniEntry[]): string[] {
  return entries.flatMap(({ section, key }) => (section.toLowerCase() === 'global' && key ? key.toLowerCase() : []));
}

/** A `[Global]` section, in which each value stays one value whatever it holds. */
export function globalSection(values: [key: string, value: string | null | undefined][]): string {
  const lines = values.flatMap(([key, value]) => {
    if (value && /\p{Cc}/u.test(value)) throw new ConfigError(`The value of ${key} has a control character.`);
    return value ? `${key} = "${value.replace(/["\\]/g, '\\$&')}"` : [];
  });
  return ['[Global]', ...lines, ''].join('\n');
}
