import type { Backend, LoadBalancerPlan, ServiceOutcome } from '../../../../model/cloud.js';
import { ADOPT_ANNOTATION } from '../../../../model/objects.js';
import { blockedBy, type Claim } from '../../../../model/plan.js';
import { held, SYNC_FAILED, syncFailed, waitingForLoadBalancer } from '../../../shared/conditions.js';
import { LOAD_BALANCER_ID } from '../../annotations.js';
import type { Call } from '../../session.js';
import type { Found } from '../observe/index.js';
import { fitted } from './capabilities.js';
import { planCreation, pointsAtNothing, STEP_BY_STEP } from './creation.js';
import type { Desired } from './desired.js';
import { homesOf, planEnsure, problemsOn } from './ensure.js';
import { FloatingIps } from './floating-ips.js';
import { type PlanInput, type PlanResult, waitingFor } from './input.js';
import { hasNamesake, type Attachment, attachmentOn } from './ownership.js';
import { isLastOn, planRemoval } from './removal.js';
import { isBusy, KINDS, sharedEntryKey, ENTRY_KEYS } from './resources.js';
import { editsBeside, portChanges } from './security-groups.js';
import type { SharingIntents } from './sharing.js';
import { asChange } from './steps.js';
import { planStrayPorts, type StrayPlan } from './stray-ports.js';
import { FOLLOWS_ENDPOINTS, withMembers } from './traffic.js';

export type Observation = { desired: Desired; found: Found } | { desired: Desired; error: unknown };

export interface SharedPlanInput {
  nodes: Backend[];
  sharingIntents: SharingIntents;
  now: number;
}

interface ServicePlan extends Required<Pick<PlanResult, 'steps' | 'portEdits'>> {
  outcome: ServiceOutcome;
  attachments: Attachment[];
}

export function planServices(observations: Observation[], sharedInput: SharedPlanInput): LoadBalancerPlan<Call> {
  const plans = oneWriterPerLoadBalancer(
    observations.map(({ desired, ...observation }): ServicePlan => {
      if ('found' in observation) return planService(desired, observation.found, sharedInput);
      const outcome = {
        owner: desired.owner,
        notes: desired.notes,
        condition: blockedBy(observation.error, SYNC_FAILED),
      };
      return { steps: [], portEdits: [], attachments: [], outcome };
    }),
  );
  const edits = plans.flatMap(({ portEdits, outcome: { owner } }) => portEdits.map((edit) => ({ ...edit, owner })));
  return {
    changes: [
      ...portChanges(edits),
      ...plans.flatMap(({ steps, outcome }) => steps.map((step) => asChange(step, outcome.owner))),
    ],
    outcomes: plans.map(({ outcome }) => outcome),
  };
}

/** Each plan assumes that the others on its load balancer stand still, so only one of them acts in a round. */
function oneWriterPerLoadBalancer(plans: ServicePlan[]): ServicePlan[] {
  const inUse = new Set<string>();
  return plans.map((plan) => {
    if (plan.steps.length === 0) return plan;
    const ids = plan.attachments.map(({ loadBalancer }) => loadBalancer.id);
    const contended = ids.find((id) => inUse.has(id));
    if (contended === undefined) {
      for (const id of ids) inUse.add(id);
      return plan;
    }
    const message = `Another Service is changing the load balancer ${contended}.`;
    const condition = waitingForLoadBalancer(message);
    return { ...plan, steps: [], portEdits: [], outcome: { ...plan.outcome, condition } };
  });
}

function planService(asked: Desired, found: Found, { nodes, sharingIntents, now }: SharedPlanInput): ServicePlan {
  // A Service recreated under a new UID has its predecessor's marks, and keeps whatever it points at.
  const namesake = sharingIntents(asked.names.loadBalancer);
  const inheritedId = namesake?.uid === asked.owner.uid ? undefined : namesake?.loadBalancerId;
  const judged = found.loadBalancers.map((each) =>
    each.id === inheritedId ? 'foreign' : attachmentOn(each, asked, found, nodes),
  );
  const attachments = judged.filter((each) => typeof each === 'object').filter(({ role }) => role !== 'newcomer');
  const newcomer = judged.filter((each) => typeof each === 'object').find(({ role }) => role === 'newcomer');
  const unproven = found.loadBalancers[judged.indexOf('unproven')];
  const placed = found.memberSubnetMisfits ? { ...asked, memberSubnetId: found.nodeSubnetId } : asked;
  const base = { desired: placed, found, attachments, sharingIntents, now };

  let decision: Decision;
  if (unproven && attachments.length === 0) {
    const which = hasNamesake(unproven, found, asked.names)
      ? ` Several have that name, so also set ${LOAD_BALANCER_ID}.`
      : '';
    const message = `The load balancer ${unproven.id} bears its name, but nothing proves that it is this cluster's. Annotate the Service with ${ADOPT_ANNOTATION}: "true" if it is, or "false" if it is not.${which}`;
    decision = { input: base, planResult: { condition: held('OwnershipUnproven', message) } };
  } else decision = asked.wanted ? decide(base, newcomer) : { input: base, planResult: planRemoval(base) };

  const { desired } = decision.input;
  const strays = planStrayPorts(desired, found.strayPorts, now);
  const { steps = [], portEdits = [], ...planResult } = withStrayPorts(decision.planResult, strays);
  const claims = [...claimsOf(decision), ...strays.claims];
  const isSettled = steps.length + portEdits.length === 0 && !planResult.condition;
  const outcome = {
    ...planResult,
    owner: desired.owner,
    warnings: desired.wanted ? [...desired.warnings, ...(planResult.warnings ?? [])] : [],
    notes: {
      ...(!isSettled && { ...desired.notes, ...planResult.notes }),
      ...(desired.followsEndpoints && { [FOLLOWS_ENDPOINTS]: true }),
    },
    isPartial: found.withoutPools,
    claims,
    releasedKeys: Object.keys(desired.owned).filter((entryKey) => !claims.some((claim) => claim.entryKey === entryKey)),
  };
  return { steps, portEdits: editsBeside(steps, portEdits, desired), outcome, attachments: decision.input.attachments };
}

/** Stray ports delay only the removal of the finalizer. */
function withStrayPorts(planResult: PlanResult, { steps, claims, notes, condition }: StrayPlan): PlanResult {
  const isClear = claims.length === 0;
  return {
    ...planResult,
    steps: [...steps, ...(planResult.steps ?? [])],
    condition: planResult.condition ?? condition,
    released: planResult.released && isClear,
    notes: { ...planResult.notes, ...notes, ...(isClear ? {} : { [STEP_BY_STEP]: true }) },
  };
}

interface Decision {
  input: PlanInput;
  /** The one in use. */
  attachment?: Attachment;
  planResult: PlanResult;
}

/** Chooses the load balancer that a Service is to use. Until it can move to that one, it stays where it is. */
function decide(base: PlanInput, newcomer: Attachment | undefined): Decision {
  const { desired, found, attachments } = base;
  const on = (attachment: Attachment | undefined, more: string[] = []): PlanInput => {
    const provider = attachment?.loadBalancer.provider ?? desired.conf['lb-provider'];
    const extra = [...more, ...(found.certificateProblem ? [found.certificateProblem] : [])];
    const problems = [...desired.problems, ...extra.map((message) => ({ key: 'cloud', message }))];
    const octavia = { minor: found.octaviaMinor, provider };
    return {
      ...base,
      desired: withMembers(fitted({ ...desired, problems }, octavia), octavia, attachment),
      attachments: attachment?.role === 'newcomer' ? [...attachments, attachment] : attachments,
    };
  };
  const use = (attachment: Attachment, more?: string[]): Decision => {
    const input = on(attachment, more);
    return { input, attachment, planResult: planEnsure(input, attachment) };
  };
  const withId = (id: string | undefined): Attachment | undefined =>
    attachments.find(({ loadBalancer }) => loadBalancer.id === id);
  const annotated = withId(desired.annotatedId);
  if (annotated?.role === 'guest') return use(annotated);
  // The annotation comes first, since a late create's answer can record a second load balancer as owned.
  const own =
    annotated ?? withId(desired.owned[ENTRY_KEYS.loadBalancer]?.id) ?? attachments.find(({ role }) => role === 'owner');
  const current = own ?? attachments[0];

  if (newcomer) {
    const refusals = problemsOn(on(newcomer), newcomer).filter(
      (text) => !current || !desired.problems.some(({ message }) => message === text),
    );
    if (refusals.length === 0 && desired.problems.length === 0) return use(newcomer);
    if (current) return use(current, refusals);
    // Its owner may be about to give it the floating IP that is missing.
    const condition = isBusy(newcomer.loadBalancer)
      ? waitingFor(newcomer.loadBalancer)
      : syncFailed(refusals.join(' '));
    return { input: base, planResult: { condition } };
  }
  if (own) return use(own);
  if (current && found.annotatedIsMissing) return use(current, [pointsAtNothing(desired)]);
  const input = on(undefined);
  const planResult = planCreation(input);
  if (current && planResult.condition)
    return use(current, desired.problems.length > 0 ? [] : [planResult.condition.message]);
  return { input, planResult };
}

function claimsOf({ input, attachment }: Decision): Claim[] {
  const { desired, found, attachments } = input;
  const own = attachment?.role === 'owner' ? attachment : attachments.find(({ role }) => role === 'owner');
  const homes = desired.wanted ? homesOf(input, own) : attachments.filter((each) => isLastOn(each, input));
  const [group] = found.securityGroups;
  return [
    ...(own ? [{ entryKey: ENTRY_KEYS.loadBalancer, kind: KINDS.loadBalancer, id: own.loadBalancer.id }] : []),
    ...attachments
      .filter(({ role }) => role !== 'owner')
      .map(({ loadBalancer: { id } }) => ({ entryKey: sharedEntryKey(id), kind: KINDS.sharedLoadBalancer, id })),
    ...new FloatingIps(input, homes).claims,
    ...(group ? [{ entryKey: ENTRY_KEYS.securityGroup, kind: KINDS.securityGroup, id: group.id }] : []),
  ];
}
