import { familyOf } from '../../config/ip.js';
import { path } from '../../http/urls.js';
import type { KnownBackend } from '../../model/cloud.js';
import type { Permit } from '../../model/permit.js';
import {
  type AddressHolder,
  type AddressSlot,
  type FreeSlot,
  POOL_TAG,
  type PublicAddress,
  type PublicAddresses,
  whyReserved,
} from '../../model/public-addresses.js';
import { fixedIpOf, ifUnchanged, listWhere, type Port } from './ports.js';
import { locate } from './provider-id.js';
import type { Session } from './session.js';

interface FloatingIp {
  id: string;
  floating_ip_address: string;
  port_id: string | null;
  fixed_ip_address: string | null;
  revision_number: number;
  /** Each of these is missing where Neutron lacks its extension. */
  tags?: string[];
  qos_policy_id?: string | null;
  port_forwardings?: unknown[];
}

interface Place {
  port_id: string;
  fixed_ip_address: string;
}

export function poolsOf({ tags = [] }: { tags?: string[] }): string[] {
  return tags.flatMap((tag) => (tag.startsWith(`${POOL_TAG}=`) ? [tag.slice(POOL_TAG.length + 1)] : []));
}

export function whyKept(
  floatingIp: Pick<FloatingIp, 'floating_ip_address' | 'tags'>,
  request: { apiAddress?: string },
): string | undefined {
  return whyReserved({ ip: floatingIp.floating_ip_address, isPooled: poolsOf(floatingIp).length > 0 }, request);
}

export class NeutronPublicAddresses implements PublicAddresses<FloatingIp, Place> {
  readonly advice = {
    howToAdd: (pool: string): string =>
      `To add one, run "openstack floating ip create --tag ${POOL_TAG}=${pool} EXTERNAL_NETWORK".`,
    onControlPlane: "Cluster API deletes a control-plane machine's floating IPs along with the machine.",
  };
  readonly #session: Session;
  readonly #region: string | undefined;

  constructor(session: Session, region: string | undefined) {
    this.#session = session;
    this.#region = region;
  }

  instanceOf(providerId: string): string | undefined {
    const place = locate(providerId, this.#region);
    return 'why' in place ? undefined : place.serverId;
  }

  async find(ip: string): Promise<PublicAddress<FloatingIp> | undefined> {
    return (await this.#describe(await this.#list({ floating_ip_address: ip })))[0];
  }

  /** Neutron cannot search by the start of a tag. */
  async pooled(): Promise<PublicAddress<FloatingIp>[]> {
    return this.#describe((await this.#list({})).filter((each) => poolsOf(each).length > 0));
  }

  async slots(machines: KnownBackend[]): Promise<AddressSlot<Place>[]> {
    const serverIds = machines.map(({ providerId }) => this.instanceOf(providerId));
    try {
      const ports = await listWhere<Port>(
        this.#session,
        'ports',
        'device_id',
        serverIds.flatMap((id) => id ?? []),
      );
      const attached = await listWhere<FloatingIp>(
        this.#session,
        'floatingips',
        'port_id',
        ports.map(({ id }) => id),
      );
      return machines.map(({ ips }, index) =>
        slotOf(
          ports.filter(({ device_id }) => device_id === serverIds[index]),
          ips,
          attached,
        ),
      );
    } catch (error) {
      return machines.map(() => ({ state: 'unknown', error }));
    }
  }

  attach({ detail }: PublicAddress<FloatingIp>, slot: FreeSlot<Place>, permit: Permit): Promise<void> {
    return this.#update(detail, slot.detail, permit);
  }

  detach({ detail }: PublicAddress<FloatingIp>, permit: Permit): Promise<void> {
    return this.#update(detail, { port_id: null }, permit);
  }

  async #update(current: FloatingIp, fields: Place | { port_id: null }, permit: Permit): Promise<void> {
    // Some releases take an update without the QoS policy for its removal.
    const floatingip = { ...fields, qos_policy_id: current.qos_policy_id ?? undefined };
    const where = path`/floatingips/${current.id}`;
    await this.#session.write(
      { service: 'Neutron', method: 'PUT', path: where, headers: ifUnchanged(current), body: { floatingip } },
      permit,
    );
  }

  /** An administrator's login would list every project's. */
  async #list(query: Record<string, string>): Promise<FloatingIp[]> {
    const { project } = await this.#session.identity();
    return this.#session.list('Neutron', '/floatingips', 'floatingips', {
      query: { ...query, project_id: project.id },
    });
  }

  async #describe(floatingIps: FloatingIp[]): Promise<PublicAddress<FloatingIp>[]> {
    const portIds = floatingIps.flatMap(({ port_id }) => port_id ?? []);
    const ports = new Map(
      (await listWhere<Port>(this.#session, 'ports', 'id', portIds)).map((port) => [port.id, port]),
    );
    return floatingIps.map((detail) => ({
      id: detail.id,
      ip: detail.floating_ip_address,
      pools: poolsOf(detail),
      holder: holderOf(detail, ports.get(detail.port_id ?? '')),
      attachedTo: detail.port_id ?? undefined,
      detail,
    }));
  }
}

function holderOf({ port_id, port_forwardings = [] }: FloatingIp, port: Port | undefined): AddressHolder {
  if (port_forwardings.length > 0) return { state: 'other', what: 'port forwardings' };
  if (!port_id) return { state: 'free' };
  if (port?.device_id && port.device_owner?.startsWith('compute:'))
    return { state: 'instance', instance: port.device_id };
  const isVacant = port !== undefined && !port.device_id && !port.device_owner;
  return { state: 'other', what: `the port ${port?.name || port_id}, which is no server's`, isVacant };
}

function slotOf(ports: Port[], ips: string[], attached: FloatingIp[]): AddressSlot<Place> {
  const [place] = ips.flatMap((ip) => {
    const port = familyOf(ip) === 'IPv4' ? ports.find((each) => fixedIpOf(each, ip)) : undefined;
    return port ? [{ port_id: port.id, fixed_ip_address: ip }] : [];
  });
  if (!place) return { state: 'unfit', why: "Its instance has no port with one of the Node's IPv4 addresses." };
  const occupant = attached.find(
    ({ port_id, fixed_ip_address }) => port_id === place.port_id && fixed_ip_address === place.fixed_ip_address,
  );
  return occupant ? { state: 'taken', ip: occupant.floating_ip_address } : { state: 'free', detail: place };
}
