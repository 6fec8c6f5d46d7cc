import type { ServiceTarget } from '../../../../model/cloud.js';
import { chunks } from '../../../../model/collections.js';
import type { Config } from '../../config.js';
import type { Network } from '../../network.js';
import { shapeOf } from '../plan/partial-read.js';
import { KINDS } from '../plan/resources.js';
import { DESCRIBE_BATCH, type Inventory, type Lists } from './inventory.js';

/** It has settled as it is now written, so the state store has the ID of each of its parts. */
export function isOnRecord({ service, owned, notes, wanted }: ServiceTarget, config: Config): boolean {
  const entries = Object.values(owned);
  return wanted && notes?.shape === shapeOf(service, config) && entries.length > 0 && entries.every(({ id }) => id);
}

/**
 * In place of the account's lists, only the load balancers and target groups that these Services own. Undefined if
 * one of them is missing.
 */
export async function readRecorded(
  targets: ServiceTarget[],
  inventory: Inventory,
  network: Network,
): Promise<Lists | undefined> {
  const entries = targets.flatMap(({ owned }) => Object.values(owned));
  async function all<Item>(kind: string, read: (ids: string[]) => Promise<Item[]>): Promise<Item[] | undefined> {
    const ids = new Set(entries.flatMap((entry) => (entry.kind === kind && entry.id ? [entry.id] : [])));
    const found = (await Promise.all(chunks([...ids], DESCRIBE_BATCH).map(read))).flat();
    return found.length === ids.size ? found : undefined;
  }
  const [networkBalancers, classicBalancers, targetGroups, securityGroups] = await Promise.all([
    all(KINDS.network, (LoadBalancerArns) => inventory.networkBalancers({ LoadBalancerArns })),
    all(KINDS.classic, (LoadBalancerNames) => inventory.classicBalancers({ LoadBalancerNames })),
    all(KINDS.targetGroup, (TargetGroupArns) => inventory.targetGroups({ TargetGroupArns })),
    inventory.securityGroupsIn(network),
  ]);
  if (!networkBalancers || !classicBalancers || !targetGroups) return undefined;
  return { networkBalancers, classicBalancers, targetGroups, securityGroups };
}
