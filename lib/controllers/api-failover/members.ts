import { canonicalIp } from '../../config/ip.js';
import type { KnownBackend } from '../../model/cloud.js';
import { isIgnored, type Node, NODE_IP_ANNOTATION, NODES, type ResourceKind } from '../../model/objects.js';
import type { PublicAddresses } from '../../model/public-addresses.js';
import { CONTROL_PLANE_LABEL } from '../shared/nodes.js';

/** A look must cost the same however many workers there are. */
export const CONTROL_PLANE_NODES: ResourceKind<Node> = { ...NODES, labelSelector: CONTROL_PLANE_LABEL };

const MOST_IPS = 16;

/** A control-plane Node as last seen. Its `ips` are its InternalIPs. This is a stored format. */
export interface Member extends KnownBackend {
  uid: string;
  instance: string;
  isIgnored?: true;
  isLeaving?: true;
  /** Its kubelet's `--node-ip` names the API address. */
  pinsAddress?: true;
}

/** By name, which is the order in which they are chosen. A Node without an instance in this cloud is no member. */
export function membersAmong(nodes: Node[], address: string, cloud: Pick<PublicAddresses, 'instanceOf'>): Member[] {
  const members = nodes.flatMap((node): Member[] => {
    const { name, uid, annotations, deletionTimestamp } = node.metadata;
    const providerId = node.spec.providerID;
    const instance = providerId && cloud.instanceOf(providerId);
    if (!providerId || !instance) return [];
    const own = node.status?.addresses?.filter(({ type }) => type === 'InternalIP') ?? [];
    const provided = annotations?.[NODE_IP_ANNOTATION]?.split(',').map((each) => canonicalIp(each.trim()));
    return [
      {
        nodeName: name,
        uid,
        providerId,
        instance,
        ips: own.flatMap((each) => canonicalIp(each.address) ?? []).slice(0, MOST_IPS),
        ...(isIgnored(node) && { isIgnored: true }),
        ...(deletionTimestamp !== undefined && { isLeaving: true }),
        ...(provided?.includes(address) && { pinsAddress: true }),
      },
    ];
  });
  return members.toSorted((left, right) => (left.nodeName < right.nodeName ? -1 : 1));
}
