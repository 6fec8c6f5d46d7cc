import { canonicalIp, type IpFamily } from '../../../../config/ip.js';
import { SECOND } from '../../../../model/clock.js';
import { sameSet } from '../../../../model/collections.js';
import { ADOPT_ANNOTATION, isIgnored } from '../../../../model/objects.js';
import { POOL_TAG, whyReserved } from '../../../../model/public-addresses.js';
import { added, changed, removed, TAGS_CHANGED } from '../../../shared/diff.js';
import { isGiven, PREFIX } from '../../annotations.js';
import { groupIn, nameIn, networkId, parentOf, same } from '../../arm/ids.js';
import { isBusy, type PublicIp, withProperties } from '../../arm/resources.js';
import { blank } from '../../arm/writes.js';
import type { Config } from '../../config.js';
import { lookupBy, memo } from '../../memo.js';
import {
  CLUSTER_NAME,
  CLUSTER_TAG,
  DNS_HOLDER,
  isAnotherClusters,
  SERVICE_TAG,
  SERVICES,
  servicesIn,
  tagged,
  tagOf,
  withRoomMade,
  withServices,
  withTag,
} from '../../tags.js';
import { flag } from '../../value-types.js';
import { type Draft, KINDS } from './context.js';
import { type Desired, isPublished, isServedAt, servicesWith } from './desired.js';
import { frontendsOf } from './frontends.js';
import { marksIn } from './names.js';
import { invalid, type ServicePlan, refused, entryKeyOf } from './service-plan.js';

/** How long the rest of a batch waits for one new address. */
const WORTH_WAITING_MS = 20 * SECOND;

const byHandle = lookupBy((publicIp: PublicIp) => [
  publicIp.name,
  addressIn(publicIp),
  tagOf(publicIp, SERVICE_TAG),
  ...marksIn(publicIp.name),
]);

/** The public IP that the Service is to have, which may be yet to be created. It edits nothing. */
export function choosePublicIp(plan: ServicePlan, family: IpFamily): Draft<PublicIp> {
  const { context, desired } = plan;
  const { publicIpName, prefixId, address } = desired.pins[family];
  const list = publicIpList(context.config, desired);
  const fix = `Create it, correct the Service, or set ${PREFIX}azure-load-balancer-resource-group.`;
  if (publicIpName || (address && !prefixId)) {
    const pinned = publicIpName
      ? context.publicIp(`${list}/${publicIpName}`)
      : byHandle(context.facts.list<PublicIp>(list), address).find((each) => addressIn(each) === address);
    if (!pinned)
      throw invalid(`There is no public IP ${publicIpName ?? address} in the group ${groupIn(list)}. ${fix}`);
    if (familyIn(pinned) !== family || same(pinned.sku?.name, 'Basic'))
      throw invalid(`The public IP ${pinned.name} must be a Standard ${family} address. Use another.`);
    return context.draft(KINDS.publicIp, pinned);
  }
  const fits = (each: PublicIp): boolean =>
    familyIn(each) === family &&
    same(parentOf(each.id, 1), list) &&
    (!prefixId || same(each.properties.publicIPPrefix?.id, prefixId)) &&
    same(
      servicesOf(plan, each).find((name) => same(name, desired.name)),
      desired.name,
    ) &&
    (bearsMark(plan, each) || servicesOf(plan, each).length === 1);
  // Found through its frontend, since old releases of upstream named it differently.
  const inUse = attached(plan).find(fits);
  if (inUse) return context.draft(KINDS.publicIp, inUse);
  const id = `${list}/${desired.names.publicIp(context.config, family, prefixId && nameIn(prefixId))}`;
  // A create cannot overwrite, so an omission from the list is enough here.
  const existing = plan.holds(KINDS.publicIp, id) ? context.publicIp(id) : context.facts.listed<PublicIp>(id, list);
  return context.draft(KINDS.publicIp, existing, existing ?? newPublicIp(plan, id, family, prefixId));
}

/** Brings its tags and label in line. True once it has an address and can go on a frontend. */
export function ensurePublicIp(plan: ServicePlan, draft: Draft<PublicIp>): boolean {
  const { context, desired } = plan;
  const isManaged = servicesOf(plan, draft.next).length > 0;
  let next = withLabel(plan, draft.next, isManaged);
  const diff = draft.current ? [] : [added(`${familyIn(next)} address`)];
  if (next !== draft.next) diff.push(changed(`DNS label ${next.properties.dnsSettings?.domainNameLabel ?? 'removed'}`));
  if (isManaged) {
    const before = next;
    const services = servicesOf(plan, next);
    const isNamed = services.some((name) => same(name, desired.name));
    const tags = isNamed ? next.tags : withServices(next.tags, [...services, desired.name]);
    if (tags !== next.tags) next = { ...next, tags };
    // Services that share it would undo each other's tags, so the first one decides.
    if (same(services[0], desired.name))
      next = withIpTags(plan, tagged(next, context.config, desired.settings['azure-pip-tags']), draft);
    if (next !== before && draft.current) diff.push(TAGS_CHANGED);
    if (draft.current) plan.claim(KINDS.publicIp, next.id);
  }
  plan.edit(draft, next, diff);
  const isIdle = plan.watch(draft) && diff.length === 0;
  const since = plan.owned[entryKeyOf(KINDS.publicIp, next.id)];
  const isNew = isBusy(draft.current) && context.facts.now - (since?.at ?? -Infinity) < WORTH_WAITING_MS;
  plan.expectsAddress ||= isNew || (!draft.current && !since);
  if (isIdle && !addressIn(next)) plan.awaited.add(`Azure to give ${draft.title} an address`);
  return Boolean(addressIn(next)) && (isIdle || next.properties.ipConfiguration !== undefined);
}

/** Leaves every public IP of the Service's but those in `kept`. A managed one goes with its last Service. */
export function releasePublicIps(plan: ServicePlan, kept: string[], mayRelease: boolean): void {
  const { context } = plan;
  for (const draft of new Set(candidates(plan).map((each) => context.draft(KINDS.publicIp, each)))) {
    const { id } = draft.next;
    if (kept.some((each) => same(each, id))) continue;
    if (!isListed(plan, draft.next)) {
      if (!plan.holds(KINDS.publicIp, id) || plan.watch(draft)) plan.releaseKeys(KINDS.publicIp, id);
      continue;
    }
    if (mayRelease && plan.attempt(() => release(plan, draft))) plan.releaseKeys(KINDS.publicIp, id);
    else plan.claim(KINDS.publicIp, id);
  }
}

/** Those that have the public IP, ask for it, or are ignored and named on it. */
export function servicesNeeding(config: Config, services: Desired[], publicIp: PublicIp): Desired[] {
  return servicesWith(services, publicIp.name, addressIn(publicIp), ...servicesIn(publicIp)).filter((desired) =>
    needsPublicIp(config, desired, publicIp),
  );
}

function needsPublicIp(config: Config, desired: Desired, publicIp: PublicIp): boolean {
  if (isIgnored(desired.service) && servicesIn(publicIp).some((name) => same(name, desired.name))) return true;
  if (desired.isInternal) return false;
  const { publicIpName, prefixId, address } = desired.pins[familyIn(publicIp)];
  const isPinned = publicIpName
    ? same(`${publicIpList(config, desired)}/${publicIpName}`, publicIp.id)
    : !prefixId && same(address, addressIn(publicIp));
  return isPinned || isServedAt(desired, addressIn(publicIp));
}

export function publicIpList(config: Config, desired?: Desired): string {
  return networkId(config, desired?.settings['azure-load-balancer-resource-group'], 'publicIPAddresses');
}

/** The addresses of the Service's managed public IPs, whether or not they are on a frontend. */
export function managedAddresses(plan: ServicePlan): string[] {
  return candidates(plan)
    .filter((each) => isListed(plan, each))
    .flatMap((each) => addressIn(each) ?? []);
}

function isListed(plan: ServicePlan, publicIp: PublicIp): boolean {
  return servicesOf(plan, publicIp).some((name) => plan.isGone || same(name, plan.desired.name));
}

/** Tags name a Service but not its cluster, so they count only on a public IP that something else ties to it. */
const candidates = memo((plan: ServicePlan): PublicIp[] => {
  const { context, desired } = plan;
  const noted = plan.held(KINDS.publicIp).map((id) => ({ id, found: context.publicIp(id) }));
  for (const { id, found } of noted) if (!found) plan.releaseKeys(KINDS.publicIp, id);
  const proven = [...attached(plan), ...noted.flatMap(({ found }) => found ?? [])];
  const adopts = flag.parse(desired.service.metadata.annotations?.[ADOPT_ANNOTATION]?.trim() ?? '');
  const all = context.facts.list<PublicIp>(publicIpList(context.config, desired));
  const pinned = Object.values(desired.pins).flatMap(({ publicIpName, address }) => [publicIpName, address]);
  const likely = adopts ? all : byHandle(all, desired.names.mark, plan.owner.uid, ...pinned, ...desired.published);
  const listed = likely.filter((each) => {
    const { publicIpName, address } = desired.pins[familyIn(each)];
    const isPinned = same(publicIpName, each.name) || same(address, addressIn(each));
    return adopts || isPinned || bearsMark(plan, each) || isPublished(desired, addressIn(each));
  });
  return [...proven, ...listed];
});

export const addressIn = memo(({ properties }: PublicIp) => canonicalIp(properties.ipAddress ?? ''));

/** True if it stays for others, and the Service has no more part in it. */
function release(plan: ServicePlan, draft: Draft<PublicIp>): boolean {
  const { next } = draft;
  const { name } = plan.desired;
  const user = next.properties.ipConfiguration?.id;
  // A name in the tag keeps it only while a frontend has it: that Service may be long gone.
  const listed = user ? servicesIn(next).filter((other) => !same(other, name)) : [];
  const nextOwners = plan
    .othersAmong(servicesNeeding(plan.context.config, plan.context.desiredServices, next))
    .filter((other) => !listed.some((each) => same(each, other.name)))
    .map((other) => other.name);
  if (listed.length + nextOwners.length > 0) {
    let tags = withServices(next.tags, [...listed, ...nextOwners]);
    if (same(tagOf(next, ...DNS_HOLDER), name)) tags = withTag(tags, DNS_HOLDER, undefined);
    if (same(tagOf(next, SERVICE_TAG), plan.owner.uid)) tags = withTag(tags, [SERVICE_TAG], undefined);
    if (JSON.stringify(tags) === JSON.stringify(next.tags)) return true;
    plan.edit(draft, { ...next, tags }, [removed(`${name} from its Services`)]);
    return false;
  }
  if (user)
    throw refused(
      'PublicIpInUse',
      `The public IP ${next.name} cannot be released while ${user} uses it. It goes once nothing does. To keep it for that use, remove its tag ${SERVICES[0]}.`,
    );
  plan.delete(draft);
  return false;
}

export function whyKept(publicIp: PublicIp, request: { apiAddress?: string }): string | undefined {
  return whyReserved({ ip: addressIn(publicIp), isPooled: tagOf(publicIp, POOL_TAG) !== undefined }, request);
}

/** Empty for a public IP that is the user's, or another cluster's. */
function servicesOf({ context }: ServicePlan, publicIp: PublicIp): string[] {
  if (whyKept(publicIp, context.request)) return [];
  return isAnotherClusters(publicIp, context.config, context.request.clusterUid) ? [] : servicesIn(publicIp);
}

function attached(plan: ServicePlan): PublicIp[] {
  return plan.context.balancers
    .flatMap(({ draft }) => frontendsOf(plan, draft.current))
    .flatMap(
      ({ properties: { publicIPAddress } }) => (publicIPAddress && plan.context.publicIp(publicIPAddress.id)) ?? [],
    );
}

function bearsMark({ desired, owner }: ServicePlan, publicIp: PublicIp): boolean {
  return publicIp.name.toLowerCase().includes(desired.names.mark) || tagOf(publicIp, SERVICE_TAG) === owner.uid;
}

function familyIn({ properties }: PublicIp): IpFamily {
  return same(properties.publicIPAddressVersion, 'IPv6') ? 'IPv6' : 'IPv4';
}

function newPublicIp(
  { context, desired, owner }: ServicePlan,
  id: string,
  family: IpFamily,
  prefixId: string | undefined,
): PublicIp {
  const { config, request } = context;
  return {
    ...blank(config, id),
    sku: { name: 'Standard' },
    zones: context.zones(),
    tags: {
      [SERVICES[0]]: desired.name,
      [CLUSTER_NAME[0]]: config.clusterName,
      [CLUSTER_TAG]: request.clusterUid,
      [SERVICE_TAG]: owner.uid,
    },
    properties: {
      publicIPAllocationMethod: 'Static',
      publicIPAddressVersion: family,
      publicIPPrefix: prefixId ? { id: prefixId } : undefined,
    },
  };
}

function withLabel(plan: ServicePlan, publicIp: PublicIp, isManaged: boolean): PublicIp {
  const { service, settings, name } = plan.desired;
  if (!isGiven(service, 'azure-dns-label-name')) return publicIp;
  const label = settings['azure-dns-label-name']?.toLowerCase();
  const { dnsSettings } = publicIp.properties;
  const holder = tagOf(publicIp, ...DNS_HOLDER);
  const rival = plan.othersWith(holder, addressIn(publicIp)).find((other) => {
    if (holder) return same(other.name, holder) && isGiven(other.service, 'azure-dns-label-name');
    // The user's own public IP is never tagged, so there the label itself shows who has it.
    return (
      isPublished(other, addressIn(publicIp)) &&
      same(other.settings['azure-dns-label-name'], dnsSettings?.domainNameLabel)
    );
  });
  if (label === dnsSettings?.domainNameLabel?.toLowerCase()) return publicIp;
  if (rival)
    throw invalid(
      `The DNS label of ${publicIp.name} belongs to ${rival.name}. Remove ${PREFIX}azure-dns-label-name from one of the two.`,
    );
  const tags = isManaged ? withRoomMade(withTag(publicIp.tags, DNS_HOLDER, label && name)) : publicIp.tags;
  const settingsAfter = label ? { ...dnsSettings, fqdn: undefined, domainNameLabel: label } : undefined;
  return { ...withProperties(publicIp, { dnsSettings: settingsAfter }), tags };
}

function withIpTags(plan: ServicePlan, publicIp: PublicIp, { current }: Draft<PublicIp>): PublicIp {
  const { service, settings } = plan.desired;
  const ipTags = Object.entries(settings['azure-pip-ip-tags'] ?? {}).map(([ipTagType, tag]) => ({ ipTagType, tag }));
  const lines = (list: typeof ipTags = []): string[] =>
    list.map(({ ipTagType, tag }) => `${ipTagType}=${tag}`.toLowerCase());
  if (!isGiven(service, 'azure-pip-ip-tags') || sameSet(lines(ipTags), lines(publicIp.properties.ipTags)))
    return publicIp;
  if (!current || plan.context.config.enableIPTagMutationForExistingPublicIP)
    return withProperties(publicIp, { ipTags });
  const message = `New IP tags would cost ${publicIp.name} its address, so it keeps its old ones. Set enableIPTagMutationForExistingPublicIP, or move its clients to a new Service.`;
  plan.condition ??= refused('IpTagsNeedConsent', message).condition;
  return publicIp;
}
