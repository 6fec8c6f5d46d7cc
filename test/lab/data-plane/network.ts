// Who is where: the internet on the external network, and everything else on Neutron ports of the network `nodes`.
import { ApiClient } from '../../support/api-client.js';
import { Tenant } from '../../support/openstack/tenant.js';
import { labOpenStack } from '../openstack.js';
import { addNamespace, CONTROL_PLANE, ip } from './programs.js';
import { plugIntoPort, plugIntoUplink } from './switch.js';

/** A namespace that sends requests, and the address that it sends them from. */
export interface Client {
  namespace: string;
  address: string;
}

/** A Neutron port, with what a server's operating system would learn of it. */
export interface Interface {
  portId: string;
  mac: string;
  /** With its prefix length. */
  address: string;
  gateway: string;
}

/** Of a Geneve network. */
export const MTU = 1442;
const INTERNET = 'internet';
export const VISITOR: Client = { namespace: INTERNET, address: '203.0.113.10' };
export const STRANGER: Client = { namespace: INTERNET, address: '198.51.100.20' };
/** A server on the Nodes' network that is in none of their security groups. */
export const NEIGHBOUR: Client = { namespace: 'neighbour', address: '10.0.15.20' };
/** Where the kubelets find the API server. */
export const CONTROL_PLANE_ADDRESS = '10.0.15.10';

/** It is the external network's gateway. It has no route to the Nodes' network, nor out of the lab. */
export function connectInternet(): void {
  ip(CONTROL_PLANE, 'link set lo up');
  addNamespace(INTERNET);
  plugIntoUplink(INTERNET);
  ip(INTERNET, 'address add 198.18.0.1/20 dev eth0', 'link set eth0 up');
  ip(INTERNET, ...[VISITOR, STRANGER].map(({ address }) => `address add ${address}/32 dev lo`));
}

export async function interfaceOn(tenant: Tenant, portId: string): Promise<Interface> {
  const { mac_address, fixed_ips } = (await tenant.neutron('GET', `/ports/${portId}`)).port;
  const [{ ip_address, subnet_id }] = fixed_ips;
  const { cidr, gateway_ip } = (await tenant.neutron('GET', `/subnets/${subnet_id}`)).subnet;
  return { portId, mac: mac_address, address: `${ip_address}/${cidr.split('/')[1]}`, gateway: gateway_ip };
}

export function connect(namespace: string, { portId, mac, address, gateway }: Interface): void {
  plugIntoPort(namespace, portId);
  ip(
    namespace,
    `link set eth0 address ${mac} mtu ${MTU} up`,
    `address add ${address} dev eth0`,
    `route add default via ${gateway}`,
  );
}

/** The control plane is in the project's default security group, as the Nodes are. */
export async function connectControlPlane(): Promise<void> {
  const [api, openstack] = [new ApiClient(), labOpenStack()];
  const tenant = new Tenant(api, openstack, openstack.tenant);
  async function connectAt({ namespace, address }: Client, fields: object = {}) {
    const port = {
      name: namespace,
      network_id: openstack.ids.network,
      fixed_ips: [{ ip_address: address }],
      ...fields,
    };
    const { id } = (await tenant.neutron('POST', '/ports', { port })).port;
    connect(namespace, await interfaceOn(tenant, id));
  }
  await connectAt({ namespace: CONTROL_PLANE, address: CONTROL_PLANE_ADDRESS });
  const { security_group } = await tenant.neutron('POST', '/security-groups', { security_group: { name: 'other' } });
  addNamespace(NEIGHBOUR.namespace);
  await connectAt(NEIGHBOUR, { security_groups: [security_group.id] });
  api.close();
}
