import type { z } from 'zod';
import { firstDuplicate } from '../../json.js';
import type { Router } from '../../router.js';
import type { Call } from '../call.js';
import { sameText, selectFields } from '../filters.js';
import { parseBody, parseChanges } from './bodies.js';
import { notAllowed, octaviaError, validationFailure } from './errors.js';
import { unsupportedBy } from './features.js';
import { addListener } from './listeners.js';
import { list } from './listing.js';
import { addMembers } from './members.js';
import { descendantsOf, type LoadBalancer, type ProvisioningStatus } from './model.js';
import { addMonitor } from './monitors.js';
import { addPool } from './pools.js';
import { loadBalancerPost, loadBalancerSettings, populatedPool } from './schemas.js';
import type { OctaviaState } from './state.js';
import { loadBalancerView, populatedView, statusTree } from './views.js';
import { allocateVip, releaseVip } from './vip.js';

type Children = Pick<z.infer<typeof loadBalancerPost>, 'listeners' | 'pools'>;

export const ZONE = 'az-1';
export const PROVIDERS = ['amphora', 'ovn'];
const FILTERS = [
  'description',
  'provider',
  'flavor_id',
  'availability_zone',
  'vip_address',
  'vip_port_id',
  'vip_subnet_id',
  'vip_network_id',
];

export function addLoadBalancerRoutes(router: Router<Call>, state: OctaviaState): void {
  router.on('GET /loadbalancers', (call) =>
    list(state, call, { plural: 'loadbalancers', filters: FILTERS, views: state.ownedBy(call).map(loadBalancerView) }),
  );
  router.on('GET /loadbalancers/:id', (call, id) => {
    const view = loadBalancerView(state.loadBalancer(call, id));
    return { status: 200, body: { loadbalancer: selectFields(view, call.url.searchParams) } };
  });
  for (const path of ['status', 'statuses']) {
    router.on(`GET /loadbalancers/:id/${path}`, (call, id) => ({
      status: 200,
      body: { statuses: { loadbalancer: statusTree(state.loadBalancer(call, id)) } },
    }));
  }
  router.on('POST /loadbalancers', (call) => ({
    status: 201,
    body: { loadbalancer: populatedView(create(state, call)) },
  }));

  router.on('PUT /loadbalancers/:id', (call, id) => {
    const changes = parseChanges(call.body, 'loadbalancer', loadBalancerSettings);
    const loadBalancer = state.loadBalancer(call, id);
    requireStatus(loadBalancer, ['ACTIVE']);
    state.begin(Object.assign(loadBalancer, changes), {});
    return { status: 200, body: { loadbalancer: loadBalancerView(loadBalancer) } };
  });

  router.on('PUT /loadbalancers/:id/failover', (call, id) => {
    const loadBalancer = state.loadBalancer(call, id);
    if (!state.options.tenantsFailOver) throw notAllowed();
    requireStatus(loadBalancer, ['ACTIVE', 'ERROR']);
    if (loadBalancer.provider === 'ovn')
      throw unsupportedBy('ovn', 'OVN provider does not support loadbalancer failover');
    state.mark([loadBalancer], 'PENDING_UPDATE');
    state.timeline.after(state.options.buildMs, () => finishBuild(state, loadBalancer));
    return { status: 202 };
  });

  router.on('DELETE /loadbalancers/:id', (call, id) => {
    const loadBalancer = state.loadBalancer(call, id);
    if (descendantsOf(loadBalancer).length > 0 && !sameText(call.url.searchParams.get('cascade'), 'true')) {
      throw validationFailure(`Cannot delete Load Balancer ${id} - it has children`);
    }
    requireStatus(loadBalancer, ['ACTIVE', 'ERROR']);
    state.mark([loadBalancer], 'PENDING_DELETE');
    state.timeline.after(state.options.updateMs, () => {
      releaseVip(state.networking, loadBalancer);
      state.loadBalancers.delete(id);
    });
    return { status: 204 };
  });
}

function requireStatus({ id, provisioning_status }: LoadBalancer, allowed: ProvisioningStatus[]): void {
  if (allowed.includes(provisioning_status)) return;
  throw octaviaError(409, `Invalid state ${provisioning_status} of loadbalancer resource ${id}`);
}

function create(state: OctaviaState, call: Call): LoadBalancer {
  const { listeners, pools, ...fields } = parseBody(call.body, 'loadbalancer', loadBalancerPost);
  if ((fields.project_id ?? call.projectId) !== call.projectId) throw notAllowed();
  if (!PROVIDERS.includes(fields.provider)) throw octaviaError(400, `Provider '${fields.provider}' is not enabled.`);
  if (fields.provider === 'ovn' && (fields.flavor_id ?? fields.availability_zone))
    throw unsupportedBy('ovn', 'OVN provider does not support flavors or availability zones');
  if ((fields.flavor_id ?? state.flavorId) !== state.flavorId) throw validationFailure('Invalid flavor_id.');
  if ((fields.availability_zone ?? ZONE) !== ZONE) throw validationFailure('Invalid availability zone.');
  if (state.ownedBy(call).length >= state.quota)
    throw octaviaError(403, 'Quota has been met for resources: Load Balancer');
  if (fields.provider === 'ovn' && fields.vip_port_id && !state.ovn.options.isCurrent)
    throw octaviaError(500, "Provider 'ovn' reports error: IP address already allocated in subnet");

  const entity = state.newEntity(call.projectId);
  const loadBalancer = {
    ...fields,
    ...entity,
    ...allocateVip(state.networking, entity, fields),
    listeners: [],
    pools: [],
  };
  // As really, the VIP port is left behind if a child is refused.
  populate(state, loadBalancer, { listeners, pools });
  state.loadBalancers.set(loadBalancer.id, loadBalancer);
  if (state.runsOnOvn(loadBalancer)) state.ovn.build(loadBalancer);
  else state.timeline.after(state.options.buildMs, () => finishBuild(state, loadBalancer));
  return loadBalancer;
}

function populate(state: OctaviaState, loadBalancer: LoadBalancer, { listeners, pools }: Children): void {
  const defaultPools = listeners.flatMap(({ default_pool }) => (default_pool ? [default_pool] : []));
  if (defaultPools.some(({ name }) => !name))
    throw validationFailure('Pools must be named when creating a fully populated loadbalancer.');
  const definitions = defaultPools
    .filter((pool) => Object.keys(pool).length > 1)
    .map((default_pool) => parseBody({ default_pool }, 'default_pool', populatedPool))
    .concat(pools);
  if (firstDuplicate(definitions.map(({ name }) => name)) !== undefined) {
    throw validationFailure('Pool names must be unique when creating a fully populated loadbalancer.');
  }

  for (const { members, healthmonitor, ...fields } of definitions) {
    const pool = addPool(state, loadBalancer, fields);
    addMembers(state, pool, members ?? []);
    if (healthmonitor) addMonitor(state, loadBalancer, pool, healthmonitor);
  }
  for (const { default_pool, ...fields } of listeners) {
    const pool = loadBalancer.pools.find(({ name }) => name === default_pool?.name);
    if (default_pool && !pool)
      throw validationFailure(`Pool '${default_pool.name}' was referenced but no full definition was found.`);
    addListener(state, loadBalancer, { ...fields, default_pool_id: pool?.id ?? fields.default_pool_id });
  }
}

function finishBuild(state: OctaviaState, loadBalancer: LoadBalancer): void {
  if (state.suffers(loadBalancer, 'provisioning-fails')) {
    state.mark([loadBalancer, ...loadBalancer.listeners], 'ERROR');
  } else {
    state.mark(
      [loadBalancer, ...(state.suffers(loadBalancer, 'children-stay-pending') ? [] : descendantsOf(loadBalancer))],
      'ACTIVE',
    );
  }
}
