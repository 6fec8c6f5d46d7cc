import { MINUTE } from './clock.js';
import type { Cloud } from './cloud.js';
import type { KubernetesApi, LeaseName } from './ports.js';
import { PRODUCT } from './version.js';

export const MODES = ['observe', 'standby', 'sole'] as const;
export type Mode = (typeof MODES)[number];

/** Of a registered cluster. It goes into URLs, keys and the names of secrets. */
export function isValidName(name: string): boolean {
  return /^[a-z\d][\w.-]{0,99}$/i.test(name);
}

export interface ClusterSettings {
  mode: Mode;
  /** The leader Lease of the in-cluster controller. */
  lease: LeaseName;
  /** `--controllers`, with each name in its usual form. Missing if the list changes nothing. */
  controllers?: string[];
  /** The routes controller's range. Discovery goes by it too. */
  clusterCidrs: string[];
  /** The time between resyncs. */
  fullReadIntervalMs: number;
  /** Missing unless it was given. */
  historyRetentionMs?: number;
  /** The settings that controllers declare, by their keys. */
  [setting: string]: unknown;
}

export const DEFAULT_SETTINGS: Pick<ClusterSettings, 'lease' | 'clusterCidrs' | 'fullReadIntervalMs'> = {
  lease: { namespace: 'kube-system', name: 'cloud-controller-manager' },
  clusterCidrs: [],
  fullReadIntervalMs: 5 * MINUTE,
};

/** The Lease of a controller that upstream does not have. */
export function ownLease(controller: string): LeaseName {
  return { namespace: 'kube-system', name: `${PRODUCT}-${controller}` };
}

export interface Cluster {
  /** Its name in reconcile requests, webhook URLs and the state store. */
  name: string;
  provider: string;
  settings: ClusterSettings;
  /** What was odd about its configuration. */
  warnings: string[];
  /** Changes with the cloud configuration, so that an edit has every Service looked at again. */
  configDigest: string;
  kubernetes: KubernetesApi;
  cloud: Cloud;
}

/** Whether a cluster is being written to, and if not, why. */
export interface ClusterStatus {
  state: 'acting' | 'observing' | 'standing-by' | 'paused' | 'halted' | 'degraded' | 'failing';
  message: string;
  /** Set if it holds for that controller alone. */
  controller?: string;
  /** The earliest time at which this may end by itself. */
  until?: number;
  /** Differs each time the other controller renews its Lease. */
  leaseVersion?: string;
}

/** Someone should look at it. */
export function needsAttention({ state }: ClusterStatus): boolean {
  return state === 'halted' || state === 'degraded' || state === 'failing';
}

/** Trouble in any work queue speaks for the cluster. Otherwise the latest reconcile does, so give the oldest first. */
export function overallStatus(statuses: ClusterStatus[]): ClusterStatus | undefined {
  const trouble = statuses.find(({ state }) => state === 'halted') ?? statuses.findLast(needsAttention);
  return trouble ?? statuses.findLast(({ controller }) => controller === undefined) ?? statuses.at(-1);
}
