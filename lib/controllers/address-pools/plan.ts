import type { ObjectState } from '../../model/controller.js';
import { isIgnored, type Node, refTo } from '../../model/objects.js';
import { type Change, type CloudChange, createdOnce, type Event, type Outcome, type Plan } from '../../model/plan.js';
import type { PublicAddress } from '../../model/public-addresses.js';
import { CONTROL_PLANE_LABEL, hasTaint } from '../shared/nodes.js';
import { AWAITING_TAINT } from './definition.js';
import { claimOf, departure, heldBy, holdersOf, isOwedBackBy, keyOf, reservationOf } from './holdings.js';
import { isIn, isNodeIp, type ObservedPools, placed, type PlacedNode, poolOf } from './observed.js';
import { detach, externalIpsOf, type Operation, reattach, show, untaint } from './steps.js';
import { POOL_FAILED, supply, waiting } from './supply.js';

const AGAIN = 'again ';

type NodePlan = Omit<Outcome, 'owner'> & { changes: Change<Operation>[] };

export function planPools(observed: ObservedPools): Plan<Operation> {
  const spokenFor = new Set<string>();
  const rank = ({ ref }: ObjectState): string => {
    const node = placed(observed, ref.uid)?.node;
    // A Node that shows an address keeps its claim to that one. Otherwise the oldest goes first.
    return node ? `${externalIpsOf(node).length > 0 ? 0 : 1} ${node.metadata.creationTimestamp} ${ref.name}` : '';
  };
  const plans = observed.targets
    .map((state) => ({ state, rank: rank(state) }))
    .toSorted((left, right) => (left.rank < right.rank ? -1 : 1))
    .map(({ state }) => {
      const plan = planTarget(state, observed, spokenFor);
      for (const change of plan.changes) if (change.target === 'cloud') spokenFor.add(change.operation.address.ip);
      return { owner: state.ref, ...plan };
    });
  return {
    changes: plans.flatMap(({ changes }) => changes),
    outcomes: plans.map(({ changes: _, ...outcome }) => outcome),
  };
}

function planTarget(state: ObjectState, observed: ObservedPools, spokenFor: Set<string>): NodePlan {
  const { ref, owned } = state;
  const each = placed(observed, ref.uid);
  const owner = observed.owners.find((other) => other.owner.uid === ref.uid);
  const owed = observed.addresses.filter((address) => owner && isOwedBackBy(owner, address, observed));
  if (owed.length > 0) return takeBack(owed, state, observed);

  const plan = each ? planNode(each, state, observed, spokenFor) : { changes: [] };
  if (plan.releasedKeys) return plan;
  const releasedKeys = Object.keys(owned).filter((key) => !plan.claims?.some(({ entryKey }) => entryKey === key));
  const isInFlight = releasedKeys.some(
    (key) => !key.startsWith(AGAIN) && (owned[key]?.inFlightUntil ?? 0) > observed.now,
  );
  if (isInFlight && !(each && poolOf(each.node)))
    return { ...plan, condition: waiting('An earlier request may still attach an address, which is then taken back.') };
  // While the Node shows an address that it lost, its entry is what has it looked at again.
  return { ...plan, releasedKeys: plan.changes.length > 0 ? [] : releasedKeys };
}

function takeBack(owed: PublicAddress[], state: ObjectState, observed: ObservedPools): NodePlan {
  const { ref } = state;
  const isGone = !placed(observed, ref.uid);
  if (isGone && observed.nodes.some(({ node }) => node.metadata.name === ref.name && !node.spec.providerID))
    return { changes: [], condition: waiting('A new Node of this name may be on the same instance.') };
  const changing = owed.find(({ progress }) => progress === 'changing');
  if (changing) return { changes: [], condition: inProgress(changing) };
  const changes = owed.map((address) =>
    detach(address, [ref], isGone ? 'its Node is deleted' : 'it has left the pool'),
  );
  const repeated = changes.find(({ operation }) => operation.address.progress === 'failed');
  if (repeated) return retry(repeated, state, observed);
  return {
    changes,
    follows: isGone ? [] : ["remove the address from the Node's status"],
  };
}

function planNode(each: PlacedNode, state: ObjectState, observed: ObservedPools, spokenFor: Set<string>): NodePlan {
  const { node, instance } = each;
  const { notes } = state;
  const held = heldBy(each, observed);
  const shown = observed.addresses.filter(({ ip }) => externalIpsOf(node).includes(ip));
  const doubted = [...held, ...shown].find((address) => mayBeOldNews(address, observed));
  if (doubted) {
    const condition = waiting(`${doubted.ip} has just been attached, and the cloud's reads may be behind.`);
    return { changes: [], condition, notes, releasedKeys: [] };
  }

  const lost = shown.filter((address) => !held.includes(address)).map(({ ip }) => ip);
  if (poolOf(node) === undefined)
    return { changes: show(node, { drop: lost }), claims: departure(state, lost.length > 0, observed.now) };
  const warnings = warningsOf(node, observed);
  const own = held.filter((address) => isIn(address, node));
  const [address] = own;
  if (!address || instance === undefined) {
    const { step, condition } = supply(each, state, observed, spokenFor);
    const drop = lost.filter((ip) => ip !== step?.operation.address.ip);
    const changes = [...show(node, { add: held.map(({ ip }) => ip), drop }), ...(step ? [step] : [])];
    return { changes, condition, warnings, notes, follows: step || condition ? stepsAfter(node, step?.operation) : [] };
  }

  // An address that is the kubelet's --node-ip is not noted, so that it stays when the Node is deleted.
  const claims = own.filter(({ ip }) => !isNodeIp(node, ip)).map((one) => claimOf(one, instance));
  if (address.progress && !shown.includes(address)) {
    const unfinished = {
      warnings,
      notes,
      releasedKeys: [],
      claims: state.owned[keyOf(address, instance)] ? [] : claims,
    };
    if (address.progress === 'changing') return { ...unfinished, changes: [], condition: inProgress(address) };
    return { ...unfinished, ...retry(reattach(node, address), state, observed) };
  }
  const drop = typeof notes.replaces === 'string' ? [...lost, notes.replaces] : lost;
  const status = show(node, { add: held.map(({ ip }) => ip), drop });
  return {
    changes: [...formerHolders(own, each, observed), ...status, ...untaint(node)],
    claims,
    warnings,
    notes: status.length > 0 ? notes : {},
  };
}

function mayBeOldNews(address: PublicAddress, observed: ObservedPools): boolean {
  const reservation = reservationOf(address, observed);
  if (!reservation?.wasSeen) return false;
  return !holdersOf(address, observed).some(({ node }) => node.metadata.uid === reservation.uid);
}

/** Those that are planned for in this round see to themselves. */
function formerHolders(own: PublicAddress[], holder: PlacedNode, observed: ObservedPools): Change<Operation>[] {
  const drop = own.map(({ ip }) => ip);
  return observed.nodes
    .filter(({ node, instance }) => instance !== holder.instance && !isIgnored(node))
    .filter(({ node }) => externalIpsOf(node).some((ip) => drop.includes(ip)))
    .filter(({ node }) => !observed.targets.some(({ ref }) => ref.uid === node.metadata.uid))
    .flatMap(({ node }) => show(node, { drop }))
    .map((change) => ({ ...change, object: change.owners[0], owners: [refTo('Node', holder.node)] }));
}

/** For a write that the cloud accepted and then failed. Its note spaces the tries out. */
function retry(step: CloudChange<Operation>, { owned }: ObjectState, { now }: ObservedPools): NodePlan {
  const { ip, attachedTo } = step.operation.address;
  const once = createdOnce(AGAIN + ip);
  const retryAt = owned[once.key]?.inFlightUntil ?? 0;
  if (retryAt <= now) return { changes: [{ ...step, once }] };
  const message = `The cloud failed to write the network interface that has ${ip}, and is asked again. Look for the cause in the activity log of ${attachedTo}.`;
  return { changes: [], condition: { state: 'failed', reason: POOL_FAILED, message, retryAt } };
}

function inProgress({ ip }: PublicAddress): Outcome['condition'] {
  return waiting(`The cloud is still writing the network interface that has ${ip}.`);
}

function stepsAfter(node: Node, operation: Operation | undefined): string[] {
  return [
    ...(operation?.verb === 'attach' ? [] : [`attach an address of the pool ${poolOf(node)}`]),
    "show it as the Node's ExternalIP",
    ...(hasTaint(node, AWAITING_TAINT) ? [`remove the taint ${AWAITING_TAINT}`] : []),
  ];
}

function warningsOf({ metadata }: Node, { advice, withFailover }: ObservedPools): Event[] {
  if (metadata.labels?.[CONTROL_PLANE_LABEL] === undefined) return [];
  const risks = [
    ...(withFailover ? ['api-failover cannot move the API address to a machine that has another.'] : []),
    ...(advice.onControlPlane ? [advice.onControlPlane] : []),
  ];
  const message = `It is a control-plane Node, which is better kept out of pools. ${risks.join(' ')}`;
  return risks.length > 0 ? [{ reason: 'ControlPlaneInPool', message }] : [];
}
