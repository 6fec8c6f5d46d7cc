import { groupBy } from '../../../lib/model/collections.js';
import { copy, type Doc, lower, parentOf, type State, typeOf } from './state.js';

export const SET_NICS = 'virtualmachinescalesets/virtualmachines/networkinterfaces';

export const frontendsOf = (balancer: Doc): Doc[] => balancer?.properties.frontendIPConfigurations ?? [];

export function profileOf({ properties }: Doc): Doc {
  return properties.networkProfileConfiguration ?? properties.virtualMachineProfile?.networkProfile;
}

/** Those of a network interface, a scale set's model or one of its instances, each under the ID that a pool shows. */
export function ipConfigurationsOf(doc: Doc): Doc[] {
  const nics = profileOf(doc)?.networkInterfaceConfigurations?.map((nic) => ({
    ...nic,
    id: `${doc.id}/networkInterfaces/${nic.name}`,
  }));
  return (nics ?? [doc]).flatMap((nic) =>
    (nic.properties.ipConfigurations ?? []).map((each) => ({ ...each, id: `${nic.id}/ipConfigurations/${each.name}` })),
  );
}

export function membersOf(
  state: State,
  poolId: string,
  types = ['networkinterfaces', 'virtualmachinescalesets/virtualmachines'],
): Doc[] {
  const isInPool = ({ properties }: Doc) =>
    properties.loadBalancerBackendAddressPools?.some(({ id }) => lower(id) === lower(poolId));
  return state.all(...types).flatMap(
    (doc) =>
      state
        .inEffect(doc)
        .map((version) => ipConfigurationsOf(version).filter(isInPool))
        .find((members) => members.length > 0) ?? [],
  );
}

export function userOfPublicIp(state: State, id: string): Doc {
  return usersOfPublicIps(state).get(lower(id));
}

/** By the lower-case ID of the public IP. */
export function usersOfPublicIps(state: State): Map<string, Doc> {
  const users = [
    ...state.all('loadbalancers').flatMap(frontendsOf),
    // An interface keeps its address until the write that takes it off has succeeded.
    ...state
      .all('networkinterfaces', SET_NICS)
      .flatMap((nic) => [nic, ...state.inEffect(nic)])
      .flatMap(ipConfigurationsOf),
  ];
  return new Map(users.toReversed().map((user) => [lower(user.properties.publicIPAddress?.id), user]));
}

export function linkOn(state: State, frontendId: string): Doc {
  return state
    .all('privatelinkservices')
    .find(({ properties }) =>
      properties.loadBalancerFrontendIpConfigurations.some(({ id }) => lower(id) === lower(frontendId)),
    );
}

/** The resource with what ARM derives from others. References come back with their group in upper case. */
export function view(state: State, doc: Doc, withInstanceView = false, users?: Map<string, Doc>): Doc {
  const shown = copy(doc);
  const reference = ({ id }: Doc) => ({
    id: id.replace(/(?<=resourceGroups\/)[^/]+/i, (group) => group.toUpperCase()),
  });
  if (!withInstanceView) delete shown.properties.instanceView;
  if (typeOf(doc.id) === 'publicipaddresses') {
    const user = (users ?? usersOfPublicIps(state)).get(lower(doc.id));
    if (user) shown.properties.ipConfiguration = reference(user);
  }
  // An instance's interface shows the pools of its instance's profile.
  const instance = typeOf(doc.id) === SET_NICS ? state.get(parentOf(doc.id)) : undefined;
  for (const { name, properties } of instance ? shown.properties.ipConfigurations : [])
    properties.loadBalancerBackendAddressPools = ipConfigurationsOf(instance).find((each) => each.name === name)
      ?.properties.loadBalancerBackendAddressPools;
  if (typeOf(doc.id) === 'routetables') {
    const subnets = state.all('virtualnetworks/subnets');
    shown.properties.subnets = subnets
      .filter(({ properties }) => lower(properties.routeTable?.id) === lower(doc.id))
      .map(reference);
  }
  for (const pool of shown.properties.backendAddressPools ?? []) {
    const members = membersOf(state, pool.id).map(reference);
    const ips = pool.properties.loadBalancerBackendAddresses?.map(({ properties }) => properties.ipAddress) ?? [];
    const behind = (ips.length > 0 ? state.all('networkinterfaces') : [])
      .flatMap(ipConfigurationsOf)
      .filter(({ properties }) => ips.includes(properties.privateIPAddress));
    // Upstream tells the two kinds of pool apart by their addresses, and not by this list. So must a client.
    if (behind.length > 0) pool.properties.backendIPConfigurations = behind.map(reference);
    if (members.length === 0) continue;
    pool.properties.backendIPConfigurations = members;
    pool.properties.loadBalancerBackendAddresses = members.map((member, index) => ({
      name: `member-${index}`,
      properties: { networkInterfaceIPConfiguration: member },
    }));
  }
  for (const { properties } of shown.properties.loadBalancingRules ?? []) {
    properties.frontendIPConfiguration = reference(properties.frontendIPConfiguration);
    properties.backendAddressPools = [properties.backendAddressPool];
  }
  // Upstream goes by this list to tell whether the shared probe is still in use.
  const rulesByProbe = groupBy<Doc>(shown.properties.loadBalancingRules ?? [], (rule) =>
    lower(rule.properties.probe?.id),
  );
  for (const { id, properties } of shown.properties.probes ?? []) {
    const rules = rulesByProbe.get(lower(id));
    if (rules) properties.loadBalancingRules = rules.map((rule) => ({ id: rule.id }));
  }
  for (const child of Object.values<Doc>(shown.properties).filter(Array.isArray).flat()) {
    if (child?.name && child.properties && child.id)
      Object.assign(child, { etag: doc.etag }).properties.provisioningState = doc.properties.provisioningState;
  }
  return shown;
}
