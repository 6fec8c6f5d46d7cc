import { formatDuration } from '../../model/duration.js';
import { type Node, refTo } from '../../model/objects.js';
import { blockedBy, type Plan } from '../../model/plan.js';
import { OUT_OF_SERVICE_TAINT } from '../shared/nodes.js';
import { seemsSilent } from '../shared/silence.js';
import { obstacleTo, silenceNotes } from './consent.js';
import { FENCING_ANNOTATION, incidentOf } from './incident.js';
import { FENCING_FAILED, type FencingCandidate, type ObservedFencing } from './observed.js';
import { planProgress } from './progress.js';
import { held, type NodePlan, powerOff, type PowerRequest } from './steps.js';

export function planFencing(observed: ObservedFencing): Plan<PowerRequest> {
  let { census } = observed;
  const plans = observed.nodes.map((each) => {
    const plan = planNode(each, { ...observed, census });
    // The later Nodes of this batch must see it, as those of the next batch will.
    if (plan.changes?.some(({ target }) => target === 'cloud'))
      census = { ...census, nodes: census.nodes.map((node) => (isSame(node, each.node) ? asFenced(node) : node)) };
    const notes = { ...each.silence.notes, ...silenceNotes(each, observed), ...plan.notes };
    return { ...plan, owner: refTo('Node', each.node), notes };
  });
  return {
    changes: plans.flatMap(({ changes = [] }) => changes),
    outcomes: plans.map(({ changes: _, ...outcome }) => outcome),
    affected: census.silent,
  };
}

function planNode(each: FencingCandidate, observed: ObservedFencing): NodePlan {
  const { node, silence, power, unsent } = each;
  const { now, settings } = observed;
  const incident = incidentOf(node);
  if (incident === 'unreadable') {
    const message = `Its annotation ${FENCING_ANNOTATION} cannot be read, so it is neither powered off nor started. Remove the annotation.`;
    return { condition: held('InvalidAnnotation', message, now) };
  }
  if (incident) return planProgress(incident, each, observed);
  if (unsent) return { condition: unsent.why };
  if (!seemsSilent(node, silence)) return {};
  if (power?.state === 'unknown') return { condition: blockedBy(power.error, FENCING_FAILED) };
  if (power?.state !== 'on') return {};

  const follows = [
    `add the taint ${OUT_OF_SERVICE_TAINT.key} once its instance is off`,
    ...(settings.fenceAction === 'reboot' ? ['start its instance once its Pods and volumes are released'] : []),
  ];
  const condition = obstacleTo(each, observed);
  if (condition)
    return { condition, follows: condition.state === 'held' ? [] : ['power off its instance', ...follows] };
  const reason = `its kubelet has been silent for ${formatDuration(settings.fenceAfterMs)}`;
  return { changes: powerOff(each, 1, reason, now), follows };
}

function isSame(left: Node, right: Node): boolean {
  return left.metadata.uid === right.metadata.uid;
}

function asFenced(node: Node): Node {
  return { ...node, metadata: { ...node.metadata, annotations: { [FENCING_ANNOTATION]: 'planned' } } };
}
