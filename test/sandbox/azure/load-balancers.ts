import { addressAt, cidrContains } from '../addresses.js';
import { firstDuplicate } from '../json.js';
import { armError, demand } from './errors.js';
import { type Doc, lower, parentOf, type State, typeOf } from './state.js';
import { frontendsOf, ipConfigurationsOf, linkOn, membersOf, SET_NICS, userOfPublicIp } from './views.js';

const COLLECTIONS = [
  'frontendIPConfigurations',
  'backendAddressPools',
  'loadBalancingRules',
  'probes',
  'inboundNatRules',
  'inboundNatPools',
  'outboundRules',
];

/** Gives children their IDs, and refuses a name that is taken or malformed. */
export function nameChildren(doc: Doc, collections: string[]): void {
  for (const collection of collections) {
    const children = (doc.properties[collection] ??= []);
    demand(
      !firstDuplicate(children.map(({ name }) => lower(name))),
      'DuplicateResourceName',
      `Two ${collection} have one name.`,
    );
    for (const child of children) {
      demand(
        /^[a-z\d]([\w.-]{0,78}\w)?$/i.test(child.name),
        'InvalidResourceName',
        `Resource name ${child.name} is invalid.`,
      );
      child.id = `${doc.id}/${collection}/${child.name}`;
      child.properties ??= {};
    }
  }
}

export function resolve(state: State, reference: Doc, from: string): Doc {
  const doc = state.get(reference?.id);
  demand(doc, 'InvalidResourceReference', `Resource ${reference?.id} referenced by resource ${from} was not found.`);
  if (state.isBusy(doc.id) || hasFailed(doc)) throw notProvisioned(doc, doc.id, from);
  return doc;
}

const hasFailed = (doc: Doc) => doc?.properties.provisioningState === 'Failed';

/** Azure gives one code whether the other resource is busy or has failed. */
function notProvisioned(doc: Doc, named: string, from: string) {
  const code = 'ReferencedResourceNotProvisioned';
  const message = `Resource ${named} used by resource ${from} is ${doc.properties.provisioningState}, not Succeeded.`;
  return hasFailed(doc) ? armError(400, code, message) : armError(429, 'RetryableError', message, code);
}

/** One Failed interface or public IP stops every write to its load balancer. */
export function refuseIfUnprovisioned(state: State, balancer: Doc): void {
  const isOnIt = ({ id }: Doc) => lower(parentOf(id)) === lower(balancer.id);
  for (const { properties } of frontendsOf(balancer)) {
    const publicIp = state.get(properties.publicIPAddress?.id);
    if (hasFailed(publicIp)) throw notProvisioned(publicIp, publicIp.id, balancer.id);
  }
  for (const nic of state.all('networkinterfaces', SET_NICS).filter(hasFailed)) {
    const owner = typeOf(nic.id) === SET_NICS ? state.get(parentOf(nic.id)) : nic;
    const member = [owner, ...state.inEffect(owner)]
      .flatMap(ipConfigurationsOf)
      .find(({ properties }) => properties.loadBalancerBackendAddressPools?.some(isOnIt));
    if (member) throw notProvisioned(nic, member.id, balancer.id);
  }
}

/** Every rule of every kind that reaches one of a machine's addresses counts. `changed` stands in for its stored self. */
export function checkRulesPerNic(state: State, machines: Doc[], changed?: Doc): void {
  const balancers = state.all('loadbalancers').filter(({ id }) => lower(id) !== lower(changed?.id));
  const counts = new Map<string, number>();
  for (const { properties } of changed ? [...balancers, changed] : balancers)
    for (const rule of [...properties.loadBalancingRules, ...properties.inboundNatRules, ...properties.outboundRules]) {
      const target = lower(rule.properties.backendAddressPool?.id ?? rule.id);
      counts.set(target, (counts.get(target) ?? 0) + 1);
    }
  for (const machine of machines) {
    const count = ipConfigurationsOf(machine)
      .flatMap(({ properties }) => [properties.loadBalancerBackendAddressPools, properties.loadBalancerInboundNatRules])
      .flatMap((references) => references ?? [])
      .reduce((sum, { id }) => sum + (counts.get(lower(id)) ?? 0), 0);
    demand(count <= 300, 'RulesPerNicLimitReached', `${machine.id} would have ${count} rules.`);
  }
}

export function admitLoadBalancer(state: State, doc: Doc, old: Doc): void {
  nameChildren(doc, COLLECTIONS);
  if (old) refuseIfUnprovisioned(state, old);
  const { backendAddressPools: pools, loadBalancingRules: rules, probes } = doc.properties;
  const frontends = frontendsOf(doc);
  demand(
    frontends.length > 0 || frontendsOf(old).length === 0,
    'DeletingAllIpConfigsInLoadbalancerNotSupported',
    'The last frontend cannot be removed.',
  );
  const ruleCount = rules.length + doc.properties.inboundNatRules.length;
  demand(frontends.length <= 600 && ruleCount <= 1500, 'LoadBalancerLimitReached', 'Too many frontends or rules.');
  const kinds = new Set(frontends.map(({ properties }) => Boolean(properties.subnet)));
  demand(
    kinds.size <= 1,
    'LoadBalancerFrontendIPConfigCannotHaveBothSubnetAndPublicIP',
    'One kind of frontend per load balancer.',
  );
  const publicIps = frontends.flatMap(({ properties }) => lower(properties.publicIPAddress?.id) || []);
  demand(!firstDuplicate(publicIps), 'PublicIPReferencedByMultipleIPConfigs', 'A public IP is on two frontends.');
  for (const frontend of frontends)
    admitFrontend(
      state,
      frontend,
      doc,
      frontendsOf(old).find(({ id }) => lower(id) === lower(frontend.id)),
    );
  for (const pool of pools) {
    delete pool.properties.backendIPConfigurations;
    // Addresses are written through the pool's own path.
    const before = old?.properties.backendAddressPools.find(({ id }) => lower(id) === lower(pool.id));
    pool.properties.loadBalancerBackendAddresses = before?.properties.loadBalancerBackendAddresses;
  }
  checkRulesPerNic(state, state.all('networkinterfaces', 'virtualmachinescalesets/virtualmachines'), doc);
  for (const { name, properties } of probes) {
    demand(
      properties.port >= 1 && properties.port <= 65535,
      'ProbePortIsOutOfRange',
      `Probe ${name} has no valid port.`,
    );
    demand(
      (properties.protocol === 'Tcp') === !properties.requestPath,
      'ProbeRequestPathIsInvalid',
      `Probe ${name} has a wrong path.`,
    );
    delete properties.loadBalancingRules;
    Object.assign(properties, { numberOfProbes: 2, probeThreshold: properties.probeThreshold ?? 1 });
  }
  admitRules(doc);
  if (old) refuseIfInUse(state, old, doc);
}

/** `next` is what would remain of it. */
export function refuseIfInUse(state: State, old: Doc, next?: Doc, mindsInterfaces = true): void {
  const dropped = (collection: string) =>
    old.properties[collection].filter(
      ({ id }) => !next?.properties[collection].some((each) => lower(each.id) === lower(id)),
    );
  for (const { id } of dropped('frontendIPConfigurations'))
    demand(!linkOn(state, id), 'CannotDeleteLoadBalancerWithPrivateLinkService', `${id} has a private link service.`);
  for (const { id } of dropped('backendAddressPools')) {
    const inSets = membersOf(state, id, ['virtualmachinescalesets', 'virtualmachinescalesets/virtualmachines']);
    demand(inSets.length === 0, 'LoadBalancerInUseByVirtualMachineScaleSet', `${id} is in use by a scale set.`);
    demand(
      !mindsInterfaces || membersOf(state, id).length === 0,
      'LoadBalancerBackendAddressPoolInUse',
      `${id} is in use by an interface.`,
    );
  }
}

/** Takes every plain network interface out of the load balancer's pools. */
export function freeInterfaces(state: State, balancer: Doc): void {
  const isElsewhere = ({ id }: Doc) => lower(parentOf(id)) !== lower(balancer.id);
  for (const nic of state.all('networkinterfaces'))
    for (const { properties } of nic.properties.ipConfigurations) {
      if (properties.loadBalancerBackendAddressPools?.every(isElsewhere) ?? true) continue;
      properties.loadBalancerBackendAddressPools = properties.loadBalancerBackendAddressPools.filter(isElsewhere);
      state.touch(nic.id);
    }
}

export function admitPool(state: State, balancer: Doc, pool: Doc): void {
  const addresses = pool.properties.loadBalancerBackendAddresses ?? [];
  nameChildren({ id: pool.id, properties: { addresses: addresses.map(({ name }) => ({ name })) } }, ['addresses']);
  demand(
    addresses.every(({ properties }) => Boolean(properties.virtualNetwork) !== Boolean(pool.properties.virtualNetwork)),
    'IpBasedLbShouldHaveVnetPropertyEitherOnPoolOrBackendAddressLevel',
    'The virtual network goes on the pool or on its addresses.',
  );
  demand(
    addresses.length === 0 || membersOf(state, pool.id).length === 0,
    'LoadBalancerBackendPoolCannotMixNicAndIp',
    'Pools cannot mix modes.',
  );
  delete pool.properties.backendIPConfigurations;
  const pools = balancer.properties.backendAddressPools;
  balancer.properties.backendAddressPools = [...pools.filter(({ id }) => lower(id) !== lower(pool.id)), pool];
}

function admitFrontend(state: State, { id, properties }: Doc, balancer: Doc, before: Doc): void {
  if (properties.publicIPAddress) {
    if (lower(before?.properties.publicIPAddress?.id) === lower(properties.publicIPAddress.id)) return;
    const publicIp = resolve(state, properties.publicIPAddress, id);
    demand(publicIp.sku?.name === balancer.sku?.name, 'PublicIPAndLBSkuDoNotMatch', `${publicIp.id} has another SKU.`);
    const user = userOfPublicIp(state, publicIp.id);
    demand(
      !user || lower(parentOf(user.id)) === lower(balancer.id),
      'PublicIPReferencedByMultipleIPConfigs',
      `${publicIp.id} is in use.`,
    );
    properties.privateIPAllocationMethod = 'Dynamic';
    return;
  }
  const subnet = before ? state.get(properties.subnet?.id) : resolve(state, properties.subnet, id);
  properties.privateIPAddressVersion ??= 'IPv4';
  const range = subnet.properties.addressPrefixes.find(
    (each) => each.includes(':') === (properties.privateIPAddressVersion === 'IPv6'),
  );
  demand(range, 'SubnetHasNoPrefixOfThatVersion', `${subnet.id} has no range for ${id}.`);
  if ((properties.privateIPAllocationMethod ??= 'Dynamic') !== 'Static') {
    properties.privateIPAddress = before?.properties.privateIPAddress ?? addressAt(range, 2000 + state.next());
    return;
  }
  const address = properties.privateIPAddress;
  demand(cidrContains(range, address), 'PrivateIPAddressNotInSubnet', `${address} of ${id} is outside the subnet.`);
  const holders = [
    ...frontendsOf(balancer),
    ...state.all('networkinterfaces').flatMap((nic) => nic.properties.ipConfigurations),
  ];
  const isTaken = holders.some((holder) => holder.id !== id && holder.properties.privateIPAddress === address);
  demand(!isTaken, 'PrivateIPAddressInUse', `${address} is already allocated.`);
}

function admitRules(doc: Doc): void {
  const { loadBalancingRules: rules, inboundNatRules, outboundRules } = doc.properties;
  const ids = new Set(COLLECTIONS.flatMap((collection) => doc.properties[collection].map(({ id }) => lower(id))));
  const outbound = outboundRules.flatMap(({ properties }) =>
    properties.frontendIPConfigurations.map(({ id }) => lower(id)),
  );
  const references = [...rules, ...inboundNatRules].flatMap(({ properties }) => [
    properties.frontendIPConfiguration,
    properties.backendAddressPool,
    properties.probe,
  ]);
  for (const id of [...outbound, ...references.filter(Boolean).map((each) => lower(each.id))])
    demand(ids.has(id), 'InvalidResourceReference', `Resource ${id} was not found.`);
  for (const { name, properties } of rules) {
    const frontend = frontendsOf(doc).find(({ id }) => lower(id) === lower(properties.frontendIPConfiguration.id));
    demand(
      ['Tcp', 'Udp'].includes(properties.protocol) || frontend.properties.subnet,
      'LoadBalancerRuleProtocolAllIsInternalOnly',
      `Rule ${name} is public.`,
    );
    const echo = properties.backendAddressPools?.[0] ?? properties.backendAddressPool;
    demand(
      lower(echo.id) === lower(properties.backendAddressPool.id),
      'RuleHasConflictingBackendAddressPools',
      `Rule ${name} names two pools.`,
    );
    demand(
      !properties.enableFloatingIP ||
        frontend.properties.privateIPAddressVersion !== 'IPv6' ||
        !frontend.properties.subnet,
      'FloatingIPNotAllowedOnInternalIPv6',
      `Rule ${name} cannot have floating IP.`,
    );
    const snat = 'LoadBalancingRuleMustDisableSNATSinceSameFrontendIPConfigurationIsReferencedByOutboundRule';
    demand(
      properties.disableOutboundSnat || !outbound.includes(lower(frontend.id)),
      snat,
      `Rule ${name} must disable SNAT.`,
    );
    properties.enableTcpReset ??= false;
  }
  const duplicate = (some: Doc[], keyOf: (properties: Doc) => unknown[]) =>
    firstDuplicate(some.map(({ properties }) => lower(keyOf(properties).join())));
  const front = (each: Doc) => [each.frontendIPConfiguration.id, each.protocol, each.frontendPort];
  demand(
    !duplicate([...rules, ...inboundNatRules], front),
    'RulesUseSameFrontendPortAndProtocol',
    'Two rules share a frontend port.',
  );
  const back = (each: Doc) => [each.backendAddressPool.id, each.protocol, each.backendPort];
  const floating = rules.filter(({ properties }) => properties.enableFloatingIP);
  demand(
    !duplicate(
      rules.filter((rule) => !floating.includes(rule)),
      back,
    ),
    'RulesUseSameBackendPortProtocolAndPool',
    'Two rules share a backend port.',
  );
  const code = 'RulesUseSameBackendPortProtocolAndPoolAndFrontendIPWithFloatingIPEnabled';
  demand(
    !duplicate(floating, (each) => [...back(each), each.frontendIPConfiguration.id]),
    code,
    'Two rules share a backend port.',
  );
}
