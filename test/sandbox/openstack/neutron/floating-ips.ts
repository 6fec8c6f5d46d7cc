import { isIPv4 } from 'node:net';
import { z } from 'zod';
import { cidrContains } from '../../addresses.js';
import { pick } from '../../json.js';
import { ipAddress, ownerFields, parseBody, text } from './bodies.js';
import { Collection, type StandardAttributes } from './collection.js';
import { disallowed, NeutronError } from './errors.js';

interface Association {
  port_id: string | null;
  fixed_ip_address: string | null;
  router_id: string | null;
}

export interface FloatingIp extends StandardAttributes, Association {
  floating_ip_address: string;
  floating_network_id: string;
  status: 'DOWN';
}

const DETACHED: Association = { port_id: null, fixed_ip_address: null, router_id: null };
const PORT_DETAILS = ['name', 'network_id', 'mac_address', 'admin_state_up', 'status', 'device_id', 'device_owner'];

const updateSchema = z.strictObject({
  description: text.optional(),
  port_id: z.guid().nullish(),
  fixed_ip_address: ipAddress.nullish(),
  qos_policy_id: z.guid().nullish(),
});
const createSchema = updateSchema.extend({
  ...ownerFields,
  floating_network_id: z.guid(),
  subnet_id: z.guid().nullish(),
  floating_ip_address: ipAddress.nullish(),
});

const badRequest = (why: string) => new NeutronError(400, 'BadRequest', `Bad floatingip request: ${why}.`);

export class FloatingIps extends Collection<FloatingIp> {
  readonly singular = 'floatingip';
  protected readonly label = 'Floating IP';
  protected readonly filters = [
    'floating_ip_address',
    'floating_network_id',
    'port_id',
    'fixed_ip_address',
    'router_id',
    'status',
  ];
  /** Per project. */
  quota = Infinity;
  tenantsChooseAddresses = false;
  /** Called when one gets a port that it did not have. */
  onAttach?: (floatingIp: FloatingIp) => void;

  create(projectId: string, body: unknown): FloatingIp {
    const { networks, subnets } = this.networking;
    const { subnet_id, ...fields } = parseBody(body, 'floatingip', createSchema);
    const { floating_network_id } = fields;
    if (fields.floating_ip_address && !this.tenantsChooseAddresses)
      throw disallowed('(rule:create_floatingip and rule:create_floatingip:floating_ip_address)');
    if (this.visibleTo(projectId).length >= this.quota) {
      throw new NeutronError(409, 'OverQuota', "Quota exceeded for resources: ['floatingip'].");
    }
    if (!networks.get(projectId, floating_network_id)['router:external']) {
      throw badRequest(`Network ${floating_network_id} is not a valid external network`);
    }
    const subnet = subnets.onNetwork(floating_network_id).find(({ id }) => id === (subnet_id ?? id));
    if (!subnet && subnets.byId(subnet_id ?? ''))
      throw badRequest(`Subnet ${subnet_id} is not on network ${floating_network_id}`);
    if (!subnet) throw new NeutronError(404, 'SubnetNotFound', `Subnet ${subnet_id} could not be found.`);

    const address = {
      floating_network_id,
      floating_ip_address: subnets.chooseAddress(subnet, fields.floating_ip_address ?? undefined),
    };
    const association = this.associate(projectId, address, fields);
    const floatingIp = this.add(projectId, { ...fields, ...address, ...association, status: 'DOWN' });
    subnets.reserve(subnet.id, address.floating_ip_address);
    if (floatingIp.port_id) this.onAttach?.(floatingIp);
    return floatingIp;
  }

  /** As really, this takes the address from whichever port has it, without complaint. */
  override update(floatingIp: FloatingIp, body: unknown, projectId: string): void {
    const fields = parseBody(body, 'floatingip', updateSchema);
    const onlyDescription = Object.keys(fields).join() === 'description';
    const formerPortId = floatingIp.port_id;
    // As in Neutron 21, an update that leaves the QoS policy out removes it.
    const cleared = 'qos_policy_id' in floatingIp ? { qos_policy_id: null } : {};
    this.change(floatingIp, {
      ...cleared,
      ...fields,
      ...(!onlyDescription && this.associate(projectId, floatingIp, fields)),
    });
    if (floatingIp.port_id && floatingIp.port_id !== formerPortId) this.onAttach?.(floatingIp);
  }

  delete({ id, floating_network_id, floating_ip_address }: FloatingIp): void {
    const { subnets } = this.networking;
    const subnet = subnets.onNetwork(floating_network_id).find(({ cidr }) => cidrContains(cidr, floating_ip_address));
    if (subnet) subnets.release(subnet.id, floating_ip_address);
    this.items.delete(id);
  }

  override view(floatingIp: FloatingIp): object {
    const port = this.networking.ports.byId(floatingIp.port_id ?? '');
    return { ...floatingIp, port_details: port ? pick(port, PORT_DETAILS) : null };
  }

  onPort(portId: string): FloatingIp[] {
    return this.all().filter(({ port_id }) => port_id === portId);
  }

  detach(floatingIp: FloatingIp): void {
    this.change(floatingIp, DETACHED);
  }

  private associate(
    projectId: string,
    { floating_ip_address, floating_network_id }: Pick<FloatingIp, 'floating_ip_address' | 'floating_network_id'>,
    { port_id, fixed_ip_address }: z.infer<typeof updateSchema>,
  ): Association {
    if (!port_id && fixed_ip_address) throw badRequest('fixed_ip_address cannot be specified without a port_id');
    if (!port_id) return DETACHED;

    const [fixed, another] = this.networking.ports
      .get(projectId, port_id)
      .fixed_ips.filter(({ ip_address }) => isIPv4(ip_address) && ip_address === (fixed_ip_address ?? ip_address));
    if (!fixed) throw badRequest(`Cannot add floating IP to port ${port_id} that has no fixed IPv4 addresses`);
    if (another) {
      throw badRequest(
        `Port ${port_id} has multiple fixed IPv4 addresses.  Must provide a specific IPv4 address when assigning a floating IP`,
      );
    }
    const router = this.networking.routers.between(fixed.subnet_id, floating_network_id);
    if (!router) {
      const message = `External network ${floating_network_id} is not reachable from subnet ${fixed.subnet_id}.  Therefore, cannot associate Port ${port_id} with a Floating IP.`;
      throw new NeutronError(404, 'ExternalGatewayForFloatingIPNotFound', message);
    }
    const isRival = (other: FloatingIp) =>
      other.fixed_ip_address === fixed.ip_address && other.floating_ip_address !== floating_ip_address;
    if (this.onPort(port_id).some(isRival)) {
      const message = `Cannot associate floating IP ${floating_ip_address} with port ${port_id} using fixed IP ${fixed.ip_address}, as that fixed IP already has a floating IP on external network ${floating_network_id}.`;
      throw new NeutronError(409, 'FloatingIPPortAlreadyAssociated', message);
    }
    return { port_id, fixed_ip_address: fixed.ip_address, router_id: router.id };
  }
}
