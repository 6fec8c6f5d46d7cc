import { cidrContains, familyOf, type IpFamily } from '../../../../config/ip.js';
import { type DiffLine, removed } from '../../../shared/diff.js';
import { PREFIX } from '../../annotations.js';
import { named, nameIn, same, startsWith } from '../../arm/ids.js';
import { type Frontend, type LoadBalancer, type PublicIp, type Subnet, withProperties } from '../../arm/resources.js';
import { type Balancer, FRONTEND } from './context.js';
import { isServedAt } from './desired.js';
import { byMark, byName, byPublicIpId } from './lookups.js';
import { frontendId, markIn } from './names.js';
import { unlinked } from './private-links.js';
import { type Edited, usersOf } from './rules.js';
import { invalid, type ServicePlan } from './service-plan.js';
import { subnetId, subnetNamed } from './subnets.js';

export function frontendsIn(balancer: LoadBalancer | undefined): Frontend[] {
  return balancer?.properties.frontendIPConfigurations ?? [];
}

/** Those that the Service made, has rules on, or is recorded to own. */
export function frontendsOf(plan: ServicePlan, balancer: LoadBalancer | undefined): Frontend[] {
  if (!balancer) return [];
  const { mark } = plan.desired.names;
  const { frontendIPConfigurations: frontends, loadBalancingRules: rules } = balancer.properties;
  return byName(
    frontends,
    ...byMark(frontends, mark).map(({ name }) => name),
    ...byMark(rules, mark).map(({ properties }) => nameIn(properties.frontendIPConfiguration?.id ?? '')),
    ...plan.held(FRONTEND).flatMap((id) => (startsWith(id, `${balancer.id}/`) ? nameIn(id) : [])),
  );
}

export function publicFrontend(
  plan: ServicePlan,
  balancer: LoadBalancer,
  family: IpFamily,
  { id }: PublicIp,
): Frontend {
  const [existing] = byPublicIpId(frontendsIn(balancer), id);
  if (existing) return existing;
  const own = reusable(plan, balancer, family);
  return own
    ? withProperties(own, { publicIPAddress: { id } })
    : { name: freeName(plan, balancer, family), properties: { publicIPAddress: { id } } };
}

export function internalFrontend(plan: ServicePlan, balancer: LoadBalancer, family: IpFamily): Frontend {
  const { desired, context } = plan;
  const { address } = desired.pins[family];
  const [holder] = address ? context.byAddress(frontendsIn(balancer), address) : [];
  if (holder) return holder;
  const subnetName = desired.settings['azure-load-balancer-internal-subnet'];
  const own = byMark(frontendsIn(balancer), desired.names.mark).find(
    (frontend) =>
      (frontend.properties.privateIPAddressVersion ?? 'IPv4') === family &&
      same(frontend.properties.subnet?.id, subnetId(context.config, subnetName)),
  );
  if (own && !address) return own;
  const subnet = subnetNamed(context, subnetName);
  if (address && !contains(subnet, address))
    throw invalid(
      `The address ${address} is outside the subnet ${subnet.name}. Correct it, or set ${PREFIX}azure-load-balancer-internal-subnet.`,
    );
  const fixed = address ?? reclaimable(plan, balancer, subnet, family);
  const properties = {
    subnet: { id: subnet.id },
    privateIPAddressVersion: family,
    privateIPAllocationMethod: fixed ? 'Static' : 'Dynamic',
    privateIPAddress: fixed,
  };
  if (own && !isShared(plan, balancer, own)) return withProperties(own, properties);
  return { name: freeName(plan, balancer, family), zones: context.zones(), properties };
}

export function withFrontend({ next, diff }: Edited, frontend: Frontend): Edited {
  const frontends = frontendsIn(next);
  const [old] = byName(frontends, frontend.name);
  if (old === frontend) return { next, diff };
  const frontendIPConfigurations = old
    ? frontends.map((each) => (each === old ? frontend : each))
    : [...frontends, frontend];
  return {
    next: withProperties(next, { frontendIPConfigurations }),
    diff: [...diff, { sign: old ? '~' : '+', text: `frontend ${frontend.name}` }],
  };
}

/** Takes out frontends that the Service's rules have left, unless something else still needs them. */
export function withoutFrontends(
  plan: ServicePlan,
  { draft }: Balancer,
  { next, diff }: Edited,
  left: Frontend[],
): Edited {
  const gone = left.filter((frontend) => {
    const id = frontendId(next, frontend);
    plan.leaving.add(id.toLowerCase());
    if (isShared(plan, next, frontend) || !markIn(frontend)) {
      if (!usersOf(draft.current ?? next, frontend).some((rule) => plan.desired.names.owns(rule)))
        plan.releaseKeys(FRONTEND, id);
      return false;
    }
    plan.claim(FRONTEND, id);
    return plan.attempt(() => unlinked(plan, id));
  });
  if (gone.length === 0) return { next, diff };
  const frontendIPConfigurations = frontendsIn(next).filter(({ name }) => !named(gone, name));
  return {
    next: withProperties(next, { frontendIPConfigurations }),
    diff: [...diff, ...gone.map(frontendRemoved)],
  };
}

export function frontendRemoved({ name }: Frontend): DiffLine {
  return removed(`frontend ${name}`);
}

function isShared(plan: ServicePlan, balancer: LoadBalancer, frontend: Frontend): boolean {
  if (usersOf(balancer, frontend).some((rule) => !plan.desired.names.owns(rule))) return true;
  const address = plan.context.addressOf(frontend);
  return plan.othersWith(address).some((other) => isServedAt(other, address));
}

/** Its own frontend, if pointing that at another public IP moves nobody else. */
function reusable(plan: ServicePlan, balancer: LoadBalancer, family: IpFamily): Frontend | undefined {
  const [own] = byName(frontendsIn(balancer), plan.desired.names.frontend(family));
  const address = own && plan.context.addressOf(own);
  return own && !isShared(plan, balancer, own) && (!address || familyOf(address) === family) ? own : undefined;
}

function freeName({ desired }: ServicePlan, balancer: LoadBalancer, family: IpFamily): string {
  let name = desired.names.frontend(family);
  for (let number = 2; byName(frontendsIn(balancer), name).length > 0; number++)
    name = `${desired.names.mark}-${family}-${number}`;
  return name;
}

/** A frontend that was lost gets the address back that clients still know. */
function reclaimable(
  { desired, context }: ServicePlan,
  balancer: LoadBalancer,
  subnet: Subnet,
  family: IpFamily,
): string | undefined {
  const isTaken = (address: string): boolean =>
    context.byAddress(frontendsIn(balancer), address).length > 0 || !isServedAt(desired, address);
  return desired.published.find(
    (address) => familyOf(address) === family && contains(subnet, address) && !isTaken(address),
  );
}

function contains({ properties }: Subnet, address: string): boolean {
  return [properties.addressPrefix ?? [], properties.addressPrefixes ?? []]
    .flat()
    .some((range) => cidrContains(range, address));
}
