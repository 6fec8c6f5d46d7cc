import type { Config } from './config.js';

export type Tags = Readonly<Record<string, string>>;
export type TagList = { Key?: string; Value?: string }[];

export const CLUSTER_TAG_PREFIX = 'kubernetes.io/cluster/';
/** Auto Scaling puts it on each instance of a group. */
export const GROUP_TAG = 'aws:autoscaling:groupName';
export const LEGACY_TAG = 'KubernetesCluster';

export function fromTagList(list: TagList = []): Tags {
  return Object.fromEntries(list.map(({ Key = '', Value = '' }) => [Key, Value]));
}

export function toTagList(tags: Tags): { Key: string; Value: string }[] {
  return Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
}

/** It says that the cluster uses the resource, not that the cluster made it. */
export function hasClusterTag(tags: Tags, { clusterId }: Config): boolean {
  return CLUSTER_TAG_PREFIX + clusterId in tags || tags[LEGACY_TAG] === clusterId;
}

export function clusterTags({ clusterId, global }: Config): Tags {
  return { [CLUSTER_TAG_PREFIX + clusterId]: 'owned', ...(global.KubernetesClusterTag && { [LEGACY_TAG]: clusterId }) };
}
