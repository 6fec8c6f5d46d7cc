import { cidrContains } from '../../addresses.js';
import { NeutronError } from '../neutron/errors.js';
import type { Networking } from '../neutron/networking.js';
import type { Port } from '../neutron/ports.js';
import { octaviaError, validationFailure } from './errors.js';
import type { Entity, LoadBalancer, Vip } from './model.js';

type WantedVip = { [Field in keyof Vip]?: string | null } & Pick<LoadBalancer, 'provider'>;

const OWNER = 'Octavia';

const missing = (label: string, id: string) => octaviaError(400, `${label} ${id} not found.`);

export function allocateVip(networking: Networking, loadBalancer: Entity, wanted: WantedVip): Vip {
  const { vip_port_id, vip_subnet_id, vip_address } = wanted;
  const port = vip_port_id
    ? networking.ports.find(loadBalancer.project_id, vip_port_id)
    : createPort(networking, loadBalancer, wanted);
  if (!port) throw missing('Port', vip_port_id ?? '');
  const [fixed, another] = port.fixed_ips.filter(
    ({ subnet_id, ip_address }) =>
      !vip_port_id || (subnet_id === (vip_subnet_id ?? subnet_id) && ip_address === (vip_address ?? ip_address)),
  );
  if (!fixed) throw validationFailure('Specified VIP address not found on the specified VIP port.');
  if (another)
    throw validationFailure(
      "VIP port's subnet could not be determined. Please specify either a VIP subnet or address.",
    );
  return {
    vip_address: fixed.ip_address,
    vip_port_id: port.id,
    vip_subnet_id: fixed.subnet_id,
    vip_network_id: port.network_id,
  };
}

/** A port that the user supplied stays. */
export function releaseVip({ ports }: Networking, { id, vip_port_id }: LoadBalancer): void {
  const port = ports.byId(vip_port_id);
  if (port?.device_owner === OWNER || port?.name === `ovn-lb-vip-${id}`) ports.unplug(vip_port_id);
}

function createPort(networking: Networking, { id, project_id }: Entity, wanted: WantedVip): Port {
  const subnet = chooseSubnet(networking, project_id, wanted);
  const marks =
    wanted.provider === 'ovn'
      ? { name: `ovn-lb-vip-${id}` }
      : { name: `octavia-lb-${id}`, admin_state_up: false, device_id: `lb-${id}`, device_owner: OWNER };
  try {
    return networking.ports.plug(project_id, {
      ...marks,
      network_id: subnet.network_id,
      fixed_ips: [{ subnet_id: subnet.id, ip_address: wanted.vip_address ?? undefined }],
    });
  } catch (error) {
    throw error instanceof NeutronError
      ? octaviaError(500, `Provider '${wanted.provider}' reports error: ${error.explanation}`)
      : error;
  }
}

function chooseSubnet(
  { networks, subnets }: Networking,
  projectId: string,
  wanted: WantedVip,
): { id: string; network_id: string } {
  const { vip_subnet_id, vip_network_id, vip_address } = wanted;
  if (vip_network_id && !networks.find(projectId, vip_network_id)) throw missing('Network', vip_network_id);
  if (vip_subnet_id) {
    const subnet = subnets.find(projectId, vip_subnet_id);
    if (!subnet || subnet.network_id !== (vip_network_id ?? subnet.network_id)) throw missing('Subnet', vip_subnet_id);
    return subnet;
  }
  if (!vip_network_id) throw validationFailure('VIP must contain one of: vip_port_id, vip_network_id, vip_subnet_id.');
  const [subnet] = subnets
    .onNetwork(vip_network_id)
    .filter(({ cidr }) => !vip_address || cidrContains(cidr, vip_address))
    .sort((a, b) => a.ip_version - b.ip_version);
  if (!subnet) throw validationFailure('Supplied network does not contain a subnet.');
  return subnet;
}
