import { randomUUID } from 'node:crypto';
import type { Clock } from '../../../lib/model/clock.js';
import type { LoggedRequest, OpenStackServer } from '../../support/servers.js';
import { FaultInjector, type Faults } from '../faults.js';
import type { Reply, Request } from '../router.js';
import { type ServerOptions, startServer } from '../server.js';
import { Barbican } from './barbican.js';
import type { Call } from './call.js';
import { Keystone, REGION } from './keystone.js';
import { neutronApi, neutronVersions } from './neutron/index.js';
import { Networking } from './neutron/networking.js';
import { novaApi, novaVersions } from './nova/index.js';
import { Servers } from './nova/servers.js';
import { LATEST_MINOR } from './octavia/features.js';
import { octaviaApi, octaviaVersions } from './octavia/index.js';
import { ZONE } from './octavia/load-balancers.js';
import type { OvnOptions } from './octavia/ovn/index.js';
import { OctaviaState } from './octavia/state.js';
import { Timeline } from './timeline.js';

export interface OpenStackOptions {
  clock: Pick<Clock, 'now'>;
  /** The most that one page of any list holds. Default: 1000, and no limit in Neutron. */
  pageSize?: number;
  /** Default: an hour. */
  tokenLifetimeMs?: number;
  /** How long a new load balancer is pending. Default: 8 s. */
  buildMs?: number;
  /** How long any other Octavia write is pending. Default: 1 s. */
  updateMs?: number;
  /** Serves Keystone under a path, such as `/identity`. */
  keystonePrefix?: string;
  /** Serves HTTPS. With `requestCert`, a client needs a certificate that `ca` signed. */
  tls?: ServerOptions['tls'];
  /** The x of Octavia's API version 2.x. Default: the lab's. */
  octaviaMinor?: number;
  /** Default: the lab's release of the provider, with 100 ms for a job. */
  ovn?: Partial<OvnOptions>;
  /** Neutron extensions to leave out. */
  lacking?: ('extraroute' | 'extraroute-atomic' | 'security-group')[];
  /** Adds a key manager, and with it TLS termination. The lab has neither. */
  barbican?: boolean;
  /** Lets tenants do what is for administrators by default: fail over, and choose a floating IP's address. */
  lenientPolicy?: boolean;
  /** As from 2025.1: Octavia asks for `reader` and `member`, and `load-balancer_member` does not exist. */
  keystoneRolesOnly?: boolean;
}

export interface SandboxOpenStack extends OpenStackServer {
  faults: Faults;
  /** All that it holds, to be read without a request. */
  state: { timeline: Timeline; identity: Keystone; networking: Networking; servers: Servers; balancing: OctaviaState };
  revokeTokens(): void;
  /** Per project. There is no limit at first, and Infinity lifts one again. */
  setQuota(resource: 'floatingip' | 'loadbalancer' | 'member', limit: number): void;
  /** It lets `otherTenant`'s user act in `tenant`'s project. */
  trustId: string;
  /** The one flavor and availability zone that Octavia has. */
  octavia: { flavorId: string; zone: string };
  /** Returns its reference. */
  storeCertificate(kind?: 'containers' | 'secrets'): string;
  /** Adds a subnet that tenants can see to the external network, and returns its ID. */
  addFloatingSubnet(name: string, cidr: string, tags?: string[]): string;
  /** As when its amphora is lost. */
  breakLoadBalancer(id: string, operatingStatus: 'ONLINE' | 'ERROR'): void;
  close(): Promise<void>;
}

export async function startOpenStack(options: OpenStackOptions): Promise<SandboxOpenStack> {
  const {
    clock,
    pageSize,
    tokenLifetimeMs = 3_600_000,
    buildMs = 8000,
    updateMs = 1000,
    keystonePrefix = '',
    octaviaMinor: minor = LATEST_MINOR,
    lenientPolicy = false,
  } = options;
  const timeline = new Timeline(clock);
  const identity = new Keystone(timeline, tokenLifetimeMs, keystonePrefix);
  if (options.keystoneRolesOnly) identity.roles = ['member', 'reader'];
  const networking = new Networking(timeline);
  const servers = new Servers(timeline, networking);
  const keys = new Barbican();
  const hasCertificate = options.barbican ? (reference: string) => keys.has(reference) : undefined;
  const balancing = new OctaviaState(timeline, networking, {
    buildMs,
    updateMs,
    pageSize,
    minor,
    hasCertificate,
    tenantsFailOver: lenientPolicy,
    ovn: { isCurrent: false, jobMs: 100, ...options.ovn },
  });
  networking.floatingIps.tenantsChooseAddresses = lenientPolicy;
  const ids = { ...networking.seed(identity.tenant.projectId), flavor: servers.flavorId, image: servers.imageId };

  const log: LoggedRequest[] = [];
  const faults = new FaultInjector();
  const serve = (service: string, handle: (request: Request) => Reply) =>
    startServer({
      service,
      faults,
      log,
      tls: options.tls,
      replyHeaders: () => ({ 'x-openstack-request-id': `req-${randomUUID()}` }),
      handle(request) {
        timeline.catchUp();
        return handle(request);
      },
    });
  const behindKeystone = (versions: (origin: string) => object, api: (call: Call) => Reply) => (request: Request) =>
    request.url.pathname === '/'
      ? { status: 200, body: versions(request.url.origin) }
      : api(identity.authenticate(request));

  const [keystone, neutron, octavia, nova, barbican] = await Promise.all([
    serve('keystone', (request) => identity.handle(request)),
    serve('neutron', behindKeystone(neutronVersions, neutronApi(networking, pageSize, options.lacking ?? []))),
    serve(
      'octavia',
      behindKeystone((origin) => octaviaVersions(origin, minor), octaviaApi(balancing, options.keystoneRolesOnly)),
    ),
    serve('nova', behindKeystone(novaVersions, novaApi(servers, networking, pageSize))),
    serve('barbican', (request) => keys.handle(identity.authenticate(request))),
  ]);
  const urls = { keystone: keystone.url + keystonePrefix, neutron: neutron.url, octavia: octavia.url, nova: nova.url };
  identity.catalog.push(
    { type: 'identity', name: 'keystone', url: `${urls.keystone}/v3` },
    { type: 'network', name: 'neutron', url: urls.neutron },
    { type: 'load-balancer', name: 'octavia', url: urls.octavia },
    { type: 'compute', name: 'nova', url: `${urls.nova}/v2.1` },
  );
  if (options.barbican) identity.catalog.push({ type: 'key-manager', name: 'barbican', url: barbican.url });

  return {
    urls,
    region: REGION,
    tenant: identity.tenant,
    otherTenant: identity.otherTenant,
    applicationCredential: identity.applicationCredential,
    ids,
    faults,
    state: { timeline, identity, networking, servers, balancing },
    requests: () => [...log],
    revokeTokens: () => identity.revokeTokens(),
    setOctaviaFault(fault, on, nameContains = '') {
      // Work that is already due ends under the old setting.
      timeline.catchUp();
      if (on) balancing.faults.set(fault, nameContains);
      else balancing.faults.delete(fault);
    },
    setQuota(resource, limit) {
      if (resource === 'member') balancing.memberQuota = limit;
      else (resource === 'floatingip' ? networking.floatingIps : balancing).quota = limit;
    },
    trustId: identity.trustId,
    octavia: { flavorId: balancing.flavorId, zone: ZONE },
    storeCertificate: (kind = 'containers') => barbican.url + keys.store(kind),
    addFloatingSubnet(name, cidr, tags = []) {
      const { subnets } = networking;
      const subnet = subnets.create('admin', {
        subnet: { name, network_id: ids.externalNetwork, ip_version: 4, cidr },
      });
      subnets.change(subnet, { tags });
      subnets.shown.add(subnet.id);
      return subnet.id;
    },
    breakLoadBalancer(id, operating_status) {
      timeline.catchUp();
      Object.assign(balancing.loadBalancers.get(id)!, { provisioning_status: 'ERROR', operating_status });
    },
    async close() {
      await Promise.all([keystone, neutron, octavia, nova, barbican].map(({ close }) => close()));
    },
  };
}
