import { z } from 'zod';
import { Refusal, type Reply } from '../router.js';
import { type Budget, budgets } from './budgets.js';
import { pods } from './pods.js';
import type { ApiObject } from './resource.js';
import { badRequest, failure } from './status.js';
import type { Store } from './store.js';

const MOST_DISRUPTED_PODS = 2000;
const DEFAULT_GRACE_SECONDS = 30;
const VIOLATION = "Cannot evict pod as it would violate the pod's disruption budget.";

const eviction = z.object({
  metadata: z.object({ name: z.string() }),
  deleteOptions: z.object({ preconditions: z.object({ uid: z.string().optional() }).default({}) }).prefault({}),
});

interface Pod extends ApiObject {
  spec: { terminationGracePeriodSeconds?: number };
  status: { phase: string; conditions?: { type: string; status: string }[] };
}

/** test/support/eviction-story.ts holds this and the real server to the same answers. */
export function evict(store: Store, namespace: string, name: string, body: unknown): Reply {
  const request = eviction.safeParse(body).data;
  if (request?.metadata.name !== name) throw badRequest('name in URL does not match name in Eviction object');
  const target = { resource: pods, namespace, name };
  const pod = store.get(target) as Pod;
  const isDisruption = pod.status.phase === 'Running' && !pod.metadata.deletionTimestamp;
  if (isDisruption) charge(store, pod);
  const graceSeconds = pod.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  store.deleteGracefully(target, request.deleteOptions.preconditions, graceSeconds);
  return { status: 201, body: { kind: 'Status', apiVersion: 'v1', metadata: {}, status: 'Success', code: 201 } };
}

function charge(store: Store, { metadata: { namespace, labels = {} }, status: { conditions } }: Pod): void {
  const [budget, another] = (store.list({ resource: budgets, namespace }) as Budget[]).filter(
    ({ spec: { selector } }) =>
      selector && Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value),
  );
  if (another) {
    const message = 'This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.';
    throw failure(500, undefined, message);
  }
  if (!budget) return;
  const { name } = budget.metadata;
  const { observedGeneration, disruptionsAllowed, currentHealthy, desiredHealthy, disruptedPods } = budget.status;
  const isReady = conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  if (!isReady && currentHealthy >= desiredHealthy && desiredHealthy > 0) return;
  const violation = (why: string) =>
    failure(429, 'TooManyRequests', VIOLATION, {
      causes: [{ reason: 'DisruptionBudget', message: `The disruption budget ${name} ${why}` }],
    });
  if (observedGeneration === 0)
    throw new Refusal({
      ...violation('is still being processed by the server.').reply,
      headers: { 'retry-after': '10' },
    });
  if (Object.keys(disruptedPods ?? {}).length > MOST_DISRUPTED_PODS) {
    const message = `poddisruptionbudget.policy "${name}" is forbidden: DisruptedPods map too big`;
    throw failure(403, 'Forbidden', message, { name, group: 'policy', kind: 'poddisruptionbudget' });
  }
  if (disruptionsAllowed === 0)
    throw violation(`needs ${desiredHealthy} healthy pods and has ${currentHealthy} currently`);
  const status = { disruptionsAllowed: disruptionsAllowed - 1 };
  store.patch({ resource: budgets, namespace, name, subresource: 'status' }, { status }, false);
}
