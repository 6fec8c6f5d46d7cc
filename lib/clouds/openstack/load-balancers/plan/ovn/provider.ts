import { PREFIX } from '../../../annotations.js';
import type { Desired } from '../desired.js';
import type { LoadBalancer } from '../resources.js';

/** No API shows the provider's release. An Octavia up to this API, Zed's, may come with 3.0.0 or an earlier one. */
const LAST_FRAGILE_MINOR = 26;

/** Whether the provider may have the faults that monitors.ts lists. */
export function mayHaveFragileMonitors(octaviaMinor: number): boolean {
  return octaviaMinor <= LAST_FRAGILE_MINOR;
}

export function isOvn({ provider }: Pick<LoadBalancer, 'provider'>): boolean {
  return provider === 'ovn';
}

/** The provider hears of a floating IP only on a port that it has named itself. */
export function vipPortProblem(
  { vipPortId, internal }: Desired,
  loadBalancer: Pick<LoadBalancer, 'provider' | 'vip_port_id'>,
): string | undefined {
  if (!isOvn(loadBalancer) || internal) return undefined;
  if (!vipPortId || loadBalancer.vip_port_id !== vipPortId) return undefined;
  return `The provider ovn cannot serve a floating IP on the port that ${PREFIX}port-id names. Use a Service without that annotation, and choose its address with spec.loadBalancerIP.`;
}
