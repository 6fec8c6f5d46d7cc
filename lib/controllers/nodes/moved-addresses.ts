import { once } from '../../model/collections.js';
import type { Reader } from '../../model/controller.js';
import type { Node, NodeAddress } from '../../model/objects.js';
import { apiAddressOf } from '../../model/public-addresses.js';
import { POOL_LABEL } from '../address-pools/definition.js';
import { hasTaint, UNINITIALIZED_TAINT } from '../shared/nodes.js';
import { chooseAddresses } from './addresses.js';
import type { ObservedNode } from './plan.js';

/**
 * A reading of an instance can be older than the last move of a pool's address or the API address, and Nova's come from
 * a cache. So one that would put such an address on a Node, or take it off, is followed only if the address's own
 * record agrees. For a pool's address on a Node that `address-pools` looks after, it is never followed.
 */
export async function withLaggingMarked(reader: Reader, nodes: ObservedNode[]): Promise<ObservedNode[]> {
  const addresses = reader.cloud.publicAddresses;
  const hasPools = reader.isEnabled('address-pools');
  const apiAddress = reader.isEnabled('api-failover') ? apiAddressOf(reader.settings) : undefined;
  if (!addresses || (!hasPools && apiAddress === undefined)) return nodes;
  const pooled = once(() => addresses.pooled());
  const api = once(() => addresses.find(apiAddress ?? ''));

  async function isDoubtful(node: Node, ip: string, isAdded: boolean): Promise<boolean> {
    const isApi = ip === apiAddress;
    const address = isApi ? await api() : hasPools ? (await pooled()).find((each) => each.ip === ip) : undefined;
    if (!address) return false;
    const { labels, uid } = node.metadata;
    if (!isApi && (labels?.[POOL_LABEL] || (await reader.owners('address-pools')).get(uid))) return true;
    const { holder } = address;
    const holds = holder.state === 'instance' && holder.instance === addresses?.instanceOf(node.spec.providerID ?? '');
    return holds !== isAdded;
  }
  return Promise.all(
    nodes.map(async (each) => {
      // The right to read addresses is another controller's, so the lack of it must only delay such an edit.
      const doubts = [...editsOf(each)].map(([ip, isAdded]) => isDoubtful(each.node, ip, isAdded).catch(() => true));
      return (await Promise.all(doubts)).includes(true) ? { ...each, keepsAddresses: true } : each;
    }),
  );
}

/** The ExternalIPs that following the reading would add (true) or remove (false). */
function editsOf({ node, status: { reading } }: ObservedNode): Map<string, boolean> {
  if (!('instance' in reading) || hasTaint(node, UNINITIALIZED_TAINT)) return new Map();
  const choice = chooseAddresses(node, reading.instance.addresses);
  if ('problem' in choice) return new Map();
  const external = (list: NodeAddress[] = []): string[] =>
    list.flatMap(({ type, address }) => (type === 'ExternalIP' ? [address] : []));
  const [before, after] = [external(node.status?.addresses), external(choice.addresses)];
  const edited = [...before, ...after].filter((ip) => before.includes(ip) !== after.includes(ip));
  return new Map(edited.map((ip) => [ip, after.includes(ip)]));
}
