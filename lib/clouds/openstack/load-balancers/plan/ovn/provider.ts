import { PREFIX } from '../../../annotations.js';
import type { Desired } from '../desired.js';
import type { LoadBalancer } from '../resources.js';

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
