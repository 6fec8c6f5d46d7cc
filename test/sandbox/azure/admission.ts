import { isIP } from 'node:net';
import { isCidr } from '../addresses.js';
import { firstDuplicate, mergePatch, sameJson } from '../json.js';
import { armError, demand } from './errors.js';
import {
  admitLoadBalancer,
  checkRulesPerNic,
  freeInterfaces,
  nameChildren,
  refuseIfInUse,
  refuseIfUnprovisioned,
  resolve,
} from './load-balancers.js';
import { type Doc, lower, parentOf, type State, typeOf } from './state.js';
import { frontendsOf, ipConfigurationsOf, linkOn, userOfPublicIp } from './views.js';

const SERVICE_TAGS = ['*', 'Internet', 'VirtualNetwork', 'AzureLoadBalancer', 'AzureCloud', 'AzureFrontDoor.Backend'];

const ADMISSION: Record<string, (state: State, doc: Doc, old: Doc) => void> = {
  loadbalancers: admitLoadBalancer,
  publicipaddresses: admitPublicIp,
  networksecuritygroups: admitSecurityGroup,
  privatelinkservices: admitPrivateLink,
  routetables: admitRouteTable,
  networkinterfaces: admitInterface,
  virtualmachinescalesets: admitMember,
  'virtualmachinescalesets/virtualmachines': admitMember,
};

/** What a PUT stores, or a refusal. Network replaces a resource, and compute merges into it. */
export function admit(state: State, id: string, body: Doc): Doc {
  const old = state.get(id);
  const doc = old && /Microsoft\.Compute/i.test(id) ? mergePatch(old, body) : body;
  Object.assign(doc, { id: old?.id ?? id, name: old?.name ?? body.name ?? id.split('/').at(-1) });
  doc.properties = { ...doc.properties };
  demand(doc.location || typeOf(id).includes('/'), 'LocationRequired', 'The location property is required.');
  const tags = Object.entries<string>(doc.tags ?? {});
  demand(tags.length <= 50, 'TooManyTags', 'At most 50 tags.');
  demand(
    tags.every(([, value]) => value.length <= 256),
    'InvalidTagValueLength',
    'Tag value too large.',
  );
  demand(!firstDuplicate(tags.map(([key]) => lower(key))), 'DuplicateTagKey', 'Tag names ignore case.');
  ADMISSION[typeOf(id)]?.(state, doc, old);
  return doc;
}

export function admitDeletion(state: State, doc: Doc, freesInterfaces = false): void {
  const type = typeOf(doc.id);
  if (type === 'loadbalancers') refuseIfUnprovisioned(state, doc);
  if (type === 'loadbalancers') refuseIfInUse(state, doc, undefined, !freesInterfaces);
  if (type === 'loadbalancers' && freesInterfaces) freeInterfaces(state, doc);
  demand(
    type !== 'publicipaddresses' || !userOfPublicIp(state, doc.id),
    'PublicIPAddressCannotBeDeleted',
    `${doc.id} is still allocated.`,
  );
  const isRouting = state
    .all('virtualnetworks/subnets')
    .some(({ properties }) => lower(properties.routeTable?.id) === lower(doc.id));
  demand(!isRouting, 'InUseRouteTableCannotBeDeleted', `${doc.id} is in use.`);
  const code = 'PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted';
  demand(!doc.properties.privateEndpointConnections?.length, code, `${doc.id} has connections.`);
}

function admitPublicIp(state: State, doc: Doc, old: Doc): void {
  const { properties } = doc;
  demand(
    doc.sku?.name !== 'Standard' || properties.publicIPAllocationMethod === 'Static',
    'StandardSkuPublicIPMustBeStatic',
    'It must be static.',
  );
  demand(
    !old || sameJson(old.zones, doc.zones),
    'ResourceAvailabilityZonesCannotBeModified',
    'Zones cannot be changed.',
  );
  if (properties.publicIPPrefix) resolve(state, properties.publicIPPrefix, doc.id);
  const label = properties.dnsSettings?.domainNameLabel;
  const rival = state
    .all('publicipaddresses')
    .find((other) => other !== old && label && other.properties.dnsSettings?.domainNameLabel === label);
  demand(!rival, 'DnsRecordInUse', `DNS record ${label} is already used by another public IP.`);
  delete properties.ipConfiguration;
  Object.assign(properties, {
    ipAddress: old?.properties.ipAddress,
    ipTags: properties.ipTags ?? [],
    idleTimeoutInMinutes: properties.idleTimeoutInMinutes ?? 4,
  });
  properties.publicIPAddressVersion ??= 'IPv4';
}

function admitSecurityGroup(_: State, doc: Doc): void {
  nameChildren(doc, ['securityRules']);
  const rules = doc.properties.securityRules;
  demand(rules.length <= 1000, 'SecurityRuleLimitReached', 'At most 1000 rules.');
  demand(
    !firstDuplicate(rules.map(({ properties }) => `${properties.direction}${properties.priority}`)),
    'SecurityRuleConflict',
    'Two rules share a priority.',
  );
  const totals = { source: 0, destination: 0 };
  for (const { name, properties } of rules) {
    demand(
      properties.priority >= 100 && properties.priority <= 4096,
      'SecurityRuleInvalidPriority',
      `Rule ${name} has a wrong priority.`,
    );
    const hasOnePortField =
      Boolean(properties.destinationPortRange) !== (properties.destinationPortRanges ??= []).length > 0;
    demand(
      hasOnePortField,
      'SecurityRuleParametersUnsupportedForPortRanges',
      `Rule ${name} needs exactly one port field.`,
    );
    const families = new Set<boolean>();
    for (const side of ['source', 'destination'] as const) {
      const [one, several] = [properties[`${side}AddressPrefix`], (properties[`${side}AddressPrefixes`] ??= [])];
      const groups = properties[`${side}ApplicationSecurityGroups`] ?? [];
      demand(
        [one, several[0], groups[0]].filter(Boolean).length === 1,
        'SecurityRuleParametersMissing',
        `Rule ${name} needs exactly one ${side} field.`,
      );
      const addresses = SERVICE_TAGS.includes(one) ? [] : one ? [one] : several;
      demand(
        addresses.every((each) => isIP(each) || isCidr(each)),
        'SecurityRuleInvalidAddressPrefix',
        `Rule ${name} has an invalid address prefix.`,
      );
      for (const address of addresses) families.add(address.includes(':'));
      totals[side] += addresses.length;
    }
    demand(
      families.size <= 1,
      'ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies',
      `Rule ${name} mixes families.`,
    );
  }
  demand(
    Math.max(totals.source, totals.destination) <= 4000,
    'SecurityRuleAddressesOrPortsPerSecurityGroupLimitReached',
    'Too many addresses.',
  );
}

function admitPrivateLink(state: State, doc: Doc, old: Doc): void {
  nameChildren(doc, ['ipConfigurations']);
  const { ipConfigurations, loadBalancerFrontendIpConfigurations: frontends } = doc.properties;
  demand(
    ipConfigurations.length === 1 || ipConfigurations.filter(({ properties }) => properties.primary).length === 1,
    'PrivateLinkServiceMustHaveOnePrimary',
    'One must be primary.',
  );
  for (const { properties } of ipConfigurations) {
    const isAllowed =
      resolve(state, properties.subnet, doc.id).properties.privateLinkServiceNetworkPolicies === 'Disabled';
    demand(
      isAllowed,
      'PrivateLinkServiceCannotBeCreatedInSubnetThatHasNetworkPoliciesEnabled',
      'Network policies are on.',
    );
  }
  for (const { id } of frontends) {
    const balancer = resolve(state, { id: parentOf(id) }, doc.id);
    demand(
      frontendsOf(balancer).some((each) => lower(each.id) === lower(id)),
      'InvalidResourceReference',
      `${id} was not found.`,
    );
    demand([undefined, old].includes(linkOn(state, id)), 'FrontendAlreadyHasPrivateLinkService', `${id} is taken.`);
    const others = frontendsOf(balancer).filter((each) => ![undefined, old].includes(linkOn(state, each.id)));
    demand(others.length < 8, 'PrivateLinkServiceLimitReached', `${balancer.id} has 8 private link services.`);
  }
  if (old) doc.properties.privateEndpointConnections = old.properties.privateEndpointConnections;
}

function admitRouteTable(_: State, doc: Doc): void {
  nameChildren(doc, ['routes']);
  const { routes } = doc.properties;
  demand(routes.length <= 400, 'RouteLimitReached', 'At most 400 routes.');
  demand(
    !firstDuplicate(routes.map(({ properties }) => properties.addressPrefix)),
    'RouteConflict',
    'Two routes share a prefix.',
  );
}

function admitInterface(state: State, doc: Doc, old: Doc): void {
  for (const { id, properties } of ipConfigurationsOf(doc).filter((each) => each.properties.publicIPAddress)) {
    const publicIp = resolve(state, properties.publicIPAddress, id);
    const user = userOfPublicIp(state, publicIp.id);
    demand(!user || lower(user.id) === lower(id), 'PublicIPAddressInUse', `${publicIp.id} is in use by ${user?.id}.`);
    const machine = state.get(doc.properties.virtualMachine?.id);
    demand(
      !machine || publicIp.zones?.length !== 1 || publicIp.zones[0] === machine.zones?.[0],
      'ComputeResourceZoneConstraintDoesNotMatchPublicIPAddressZoneConstraint',
      `${publicIp.id} is in another zone.`,
    );
  }
  admitMember(state, doc, old);
}

function admitMember(state: State, doc: Doc, old: Doc): void {
  if (old && typeOf(doc.id).includes('/') && state.isBusy(parentOf(doc.id)))
    throw armError(
      409,
      'AnotherOperationInProgress',
      'Another operation on this or a dependent resource is in progress.',
    );
  const pools = ipConfigurationsOf(doc).flatMap(({ properties }) => properties.loadBalancerBackendAddressPools ?? []);
  for (const { id } of pools) {
    const pool = state.get(parentOf(id))?.properties.backendAddressPools.find((each) => lower(each.id) === lower(id));
    demand(pool, 'InvalidResourceReference', `Resource ${id} referenced by resource ${doc.id} was not found.`);
    demand(
      !pool.properties.loadBalancerBackendAddresses?.length,
      'LoadBalancerBackendPoolCannotMixNicAndIp',
      'Pools cannot mix modes.',
    );
  }
  const balancers = [...new Set(pools.map(({ id }) => state.get(parentOf(id))))];
  const kinds = balancers.map((balancer) => (frontendsOf(balancer)[0]?.properties.subnet ? 'internal' : 'public'));
  demand(
    !firstDuplicate(kinds),
    'NicReferencesMultipleLoadBalancersOfSameType',
    'One public and one internal load balancer at most.',
  );
  checkRulesPerNic(state, [doc]);
  // Writing an instance provisions its interfaces again.
  for (const { id } of old?.properties.networkProfile?.networkInterfaces ?? [])
    if (state.get(id)) state.get(id).properties.provisioningState = 'Succeeded';
  const before = old
    ? ipConfigurationsOf(old).flatMap(({ properties }) => properties.loadBalancerBackendAddressPools ?? [])
    : [];
  if (!sameJson(before, pools)) for (const { id } of [...before, ...pools]) state.touch(parentOf(id));
}
