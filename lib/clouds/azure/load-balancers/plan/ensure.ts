import { TAGS_CHANGED } from '../../../shared/diff.js';
import { same, startsWith } from '../../arm/ids.js';
import type { LoadBalancer, PublicIp } from '../../arm/resources.js';
import { internalIps } from '../../machines.js';
import { tagged } from '../../tags.js';
import { checkSecurityGroup, destinationsOf, mayAdmitOthers, openAccess } from './access.js';
import { type Balancer, type Draft, FRONTEND } from './context.js';
import {
  frontendsIn,
  frontendsOf,
  internalFrontend,
  publicFrontend,
  withFrontend,
  withoutFrontends,
} from './frontends.js';
import { checkLimits } from './limits.js';
import { byMark, byName } from './lookups.js';
import { recipientsOf } from './members.js';
import { frontendId, markIn } from './names.js';
import { ensureLink } from './private-links.js';
import { ensurePublicIp } from './public-ips.js';
import { type Edited, type FamilyFrontend, usersOf, withRules } from './rules.js';
import { invalid, type ServicePlan } from './service-plan.js';

export interface Built {
  /** One per family that has one yet. */
  addresses: string[];
  destinations: string[];
  /** Everything is as wanted, and Azure has finished. */
  isReady: boolean;
}

/** Builds the Service on its load balancer. Undefined while its public IPs are not ready. */
export function ensure(plan: ServicePlan, home: Balancer, publicIps: Draft<PublicIp>[]): Built | undefined {
  const { context, desired } = plan;
  const { draft } = home;
  checkSecurityGroup(plan);
  for (const publicIp of publicIps) refuseIfUsedElsewhere(home, publicIp.next);
  let edited: Edited = { next: draft.next, diff: [] };
  const familyFrontends = desired.families.map((family, index): FamilyFrontend => {
    const publicIp = publicIps[index]?.next;
    const frontend = publicIp
      ? publicFrontend(plan, edited.next, family, publicIp)
      : internalFrontend(plan, edited.next, family);
    edited = withFrontend(edited, frontend);
    return { family, frontend };
  });
  // All is checked before a public IP is made for it.
  const ruled = withRules(plan, edited.next, familyFrontends);
  checkLimits(context, home, ruled.next);
  if (publicIps.map((publicIp) => ensurePublicIp(plan, publicIp)).includes(false)) return undefined;

  const addresses = familyFrontends.flatMap(({ frontend }) => context.addressOf(frontend) ?? []);
  const destinations = destinationsOf(plan, addresses, () =>
    recipientsOf(plan, home).flatMap((node) => internalIps(node)),
  );
  // An earlier edit may have opened a port to more clients, before that port had its rule.
  const waitsForNarrowing = mayAdmitOthers(plan, destinations, addedPorts(plan, draft.next, ruled.next));
  const isGuarded = openAccess(plan, destinations) && addresses.length === familyFrontends.length;
  // The virtual network, or whomever a wider rule lets in, may reach a frontend, so its rules come only after its deny rule.
  const isNew = familyFrontends.some(
    ({ frontend }) => !usersOf(draft.next, frontend).some((rule) => desired.names.owns(rule)),
  );
  const waitsForGroup = waitsForNarrowing || (desired.deniesOthers && isNew && !isGuarded);
  if (!waitsForGroup) {
    const stale = frontendsOf(plan, draft.next).filter(
      ({ name }) => !familyFrontends.some(({ frontend }) => same(frontend.name, name)),
    );
    edited = withoutFrontends(plan, home, { next: ruled.next, diff: [...edited.diff, ...ruled.diff] }, stale);
  }
  const next = tagged(edited.next, context.config);
  plan.edit(draft, next, next === edited.next ? edited.diff : [...edited.diff, TAGS_CHANGED]);
  const isBuilt = plan.watch(draft) && edited.diff.length === 0;
  plan.homes.add(home);
  for (const { frontend } of familyFrontends)
    if (byName(frontendsIn(draft.current), frontend.name).length > 0) plan.claim(FRONTEND, frontendId(next, frontend));

  const linked = familyFrontends.find(({ family }) => family === 'IPv4')?.frontend;
  if (isBuilt && linked) {
    const users = usersOf(next, linked).filter((rule) => !desired.names.owns(rule));
    const sharers = plan
      .othersWith(...users.map((rule) => markIn(rule)))
      .filter(({ names }) => users.some((rule) => names.owns(rule)));
    plan.attempt(() => ensureLink(plan, linked, frontendId(next, linked), sharers));
  }
  if (isBuilt && addresses.length < familyFrontends.length) plan.awaited.add('Azure to give its frontend an address');
  return { addresses, destinations, isReady: isBuilt && isGuarded && !waitsForGroup };
}

/** The ports of the rules that an edit adds, as the security group sees them. */
function addedPorts({ desired }: ServicePlan, before: LoadBalancer, after: LoadBalancer): string[] {
  const added = byMark(after.properties.loadBalancingRules, desired.names.mark).filter(
    ({ name }) => byName(before.properties.loadBalancingRules, name).length === 0,
  );
  return added.map(({ properties }) => String(properties.backendPort));
}

function refuseIfUsedElsewhere({ draft }: Balancer, { name, properties }: PublicIp): void {
  const user = properties.ipConfiguration?.id;
  if (user && !startsWith(user, `${draft.next.id}/`))
    throw invalid(`The public IP ${name} is in use by ${user}. Use another.`);
}
