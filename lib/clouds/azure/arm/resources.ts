import { nameIn, same } from './ids.js';

/** The parts of ARM's resources that we read or set, as they are on the wire. All else is passed through. */

export interface Reference {
  id: string;
}

export type Tags = Record<string, string>;

export interface Child<Properties> {
  name: string;
  id?: string;
  properties: Properties;
}

export interface Resource<Properties = object> {
  id: string;
  name: string;
  /** Missing on a resource that is yet to be created. */
  etag?: string;
  location?: string;
  extendedLocation?: { name: string; type: string };
  zones?: string[];
  sku?: { name: string };
  tags?: Tags;
  properties: Properties & { provisioningState?: string };
}

export type Frontend = Child<{
  publicIPAddress?: Reference;
  subnet?: Reference;
  privateIPAddress?: string;
  privateIPAddressVersion?: string;
  privateIPAllocationMethod?: string;
}> & { zones?: string[] };

export type Rule = Child<{
  protocol: string;
  frontendPort: number;
  backendPort: number;
  enableFloatingIP?: boolean;
  enableTcpReset?: boolean;
  disableOutboundSnat?: boolean;
  idleTimeoutInMinutes?: number;
  loadDistribution?: string;
  frontendIPConfiguration?: Reference;
  backendAddressPool?: Reference;
  backendAddressPools?: Reference[];
  probe?: Reference;
}>;

export type Probe = Child<{
  protocol: string;
  port: number;
  requestPath?: string;
  intervalInSeconds?: number;
  probeThreshold?: number;
}>;

export type PoolAddress = Child<{ ipAddress?: string; virtualNetwork?: Reference }>;

export type Pool = Child<{
  virtualNetwork?: Reference;
  loadBalancerBackendAddresses?: PoolAddress[];
  backendIPConfigurations?: Reference[];
}>;

export type NatRule = Child<{
  frontendIPConfiguration?: Reference;
  protocol?: string;
  frontendPort?: number;
  backendAddressPool?: Reference;
  backendIPConfiguration?: Reference;
}>;

export type OutboundRule = Child<{ frontendIPConfigurations?: Reference[]; backendAddressPool?: Reference }>;

export type LoadBalancer = Resource<{
  frontendIPConfigurations?: Frontend[];
  loadBalancingRules?: Rule[];
  probes?: Probe[];
  backendAddressPools?: Pool[];
  inboundNatRules?: NatRule[];
  inboundNatPools?: NatRule[];
  outboundRules?: OutboundRule[];
}>;

export type PublicIp = Resource<{
  ipAddress?: string;
  publicIPAddressVersion?: string;
  publicIPAllocationMethod?: string;
  publicIPPrefix?: Reference;
  ipConfiguration?: Reference;
  natGateway?: Reference;
  ipTags?: { ipTagType: string; tag: string }[];
  dnsSettings?: { domainNameLabel?: string };
}>;

export type SecurityRule = Child<{
  priority: number;
  direction: string;
  access: string;
  protocol: string;
  sourcePortRange?: string;
  sourceAddressPrefix?: string;
  sourceAddressPrefixes?: string[];
  destinationAddressPrefix?: string;
  destinationAddressPrefixes?: string[];
  destinationPortRange?: string;
  destinationPortRanges?: string[];
}>;

export type SecurityGroup = Resource<{ securityRules?: SecurityRule[] }>;

export type Subnet = Resource<{
  addressPrefix?: string;
  addressPrefixes?: string[];
  privateLinkServiceNetworkPolicies?: string;
  defaultOutboundAccess?: boolean;
  natGateway?: Reference;
  routeTable?: Reference;
}>;

export type PrivateLink = Resource<{
  loadBalancerFrontendIpConfigurations?: Reference[];
  ipConfigurations?: Child<{
    subnet?: Reference;
    primary?: boolean;
    privateIPAddress?: string;
    privateIPAddressVersion?: string;
    privateIPAllocationMethod?: string;
  }>[];
  privateEndpointConnections?: (Reference & { name: string })[];
  fqdns?: string[];
  enableProxyProtocol?: boolean;
  visibility?: { subscriptions?: string[] };
  autoApproval?: { subscriptions?: string[] };
}>;

export type Route = Child<{ addressPrefix: string; nextHopType: string; nextHopIpAddress?: string }>;

export type RouteTable = Resource<{ routes?: Route[]; subnets?: Reference[] }>;

export type IpConfiguration = Child<{
  primary?: boolean;
  privateIPAddress?: string;
  privateIPAddressVersion?: string;
  subnet?: Reference;
  publicIPAddress?: Reference;
  loadBalancerBackendAddressPools?: Reference[];
}>;

export interface NicProperties {
  primary?: boolean;
  virtualMachine?: Reference;
  ipConfigurations?: IpConfiguration[];
}

export type Nic = Resource<NicProperties>;

export interface NetworkProfile {
  networkInterfaceConfigurations?: Child<NicProperties>[];
}

/** A VM, or an instance of a uniform scale set. */
export type Machine = Resource<{
  hardwareProfile?: { vmSize?: string };
  osProfile?: { computerName?: string };
  networkProfile?: { networkInterfaces?: (Reference & { properties?: { primary?: boolean } })[] };
  networkProfileConfiguration?: NetworkProfile;
  virtualMachineScaleSet?: Reference;
  availabilitySet?: Reference;
  instanceView?: { platformFaultDomain?: number; statuses?: { code?: string; message?: string }[] };
}>;

export type ScaleSet = Resource<{
  orchestrationMode?: string;
  automaticRepairsPolicy?: { enabled?: boolean };
  virtualMachineProfile?: { osProfile?: { computerNamePrefix?: string }; networkProfile?: NetworkProfile };
}>;

/** A long operation on it has not ended. */
export function isBusy(resource: Resource | undefined): boolean {
  return !['Succeeded', 'Failed', 'Canceled', undefined].includes(resource?.properties.provisioningState);
}

export function hasFailed(resource: Resource | undefined): boolean {
  return ['Failed', 'Canceled'].includes(resource?.properties.provisioningState ?? '');
}

export function withProperties<Item extends { properties: object }>(
  item: Item,
  properties: Partial<Item['properties']>,
): Item {
  return { ...item, properties: { ...item.properties, ...properties } };
}

export function primaryOf<Item extends { properties?: { primary?: boolean } }>(items: Item[] = []): Item | undefined {
  return items.find(({ properties }) => properties?.primary) ?? items[0];
}

/** One with no frontend has no kind yet. */
export function isInternal({ properties }: LoadBalancer): boolean | undefined {
  const [first] = properties.frontendIPConfigurations ?? [];
  return first && first.properties.subnet !== undefined;
}

/** The rules of every kind that lead to a pool, or out of it. */
export function rulesOfPool({ properties }: LoadBalancer, poolName: string): { name: string }[] {
  const { loadBalancingRules = [], inboundNatRules = [], outboundRules = [] } = properties;
  const isIt = (name: string): boolean => same(name, poolName);
  return [...loadBalancingRules, ...inboundNatRules, ...outboundRules].filter((rule) => poolsOf(rule).some(isIt));
}

export function poolsOf({
  properties,
}: Child<Pick<Rule['properties'], 'backendAddressPool' | 'backendAddressPools'>>): string[] {
  return [properties.backendAddressPool ?? [], properties.backendAddressPools ?? []].flat().map(({ id }) => nameIn(id));
}

export function addressesIn({ properties }: Pool): PoolAddress[] {
  return (properties.loadBalancerBackendAddresses ?? []).filter((entry) => entry.properties.ipAddress);
}

/** ARM may also list the interfaces behind a pool's addresses, and those are not members themselves. */
export function interfacesIn(pool: Pool): Reference[] {
  return addressesIn(pool).length > 0 ? [] : (pool.properties.backendIPConfigurations ?? []);
}

export function sizeOf(pool: Pool): number {
  return addressesIn(pool).length + interfacesIn(pool).length;
}
