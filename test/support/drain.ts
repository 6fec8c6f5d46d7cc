import type { SandboxAws } from '../sandbox/aws/index.js';
import { documentedPermissions } from './aws/actions.js';
import type { AwsWorld } from './aws/world.js';
import type { Rig } from './rig.js';

export const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const DAEMON_SET = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'agent', uid: 'agent', controller: true };
const PODS = '/api/v1/namespaces/default/pods';
const BUDGETS = '/apis/policy/v1/namespaces/default/poddisruptionbudgets';

/** Grants the manual's extra IAM policy, and plays the kubelets and the disruption controller. */
export function drainKit<OfRig extends Rig>(world: AwsWorld<OfRig, SandboxAws>) {
  const { kubectl, aws } = world;
  for (const action of documentedPermissions('drain.md')) aws.account.allowed.add(action);
  const pods = async () => (await kubectl.call('GET', '/api/v1/pods')).items;
  const terminating = async () => (await pods()).filter(({ metadata }) => metadata.deletionTimestamp);
  const setBudget = (name: string, disruptionsAllowed: number, more = {}) =>
    kubectl.call('PATCH', `${BUDGETS}/${name}/status`, {
      status: {
        observedGeneration: 1,
        disruptionsAllowed,
        currentHealthy: 2,
        desiredHealthy: 2,
        expectedPods: 2,
        ...more,
      },
    });
  return {
    world,
    kubectl,
    notices: aws.notices,
    setBudget,
    addNode: async (labels?: Record<string, string>) => {
      const instance = await world.launch();
      await kubectl.createNode(instance.name, { providerID: instance.providerID, initialized: true, labels });
      return instance;
    },
    /** Its label `app` is its name up to the first dash. */
    addPod: async (
      name: string,
      node: { name: string },
      { isReady = true, namespace = 'default', ...metadata }: Record<string, unknown> = {},
    ) => {
      const path = PODS.replace('default', String(namespace));
      await kubectl.call('POST', path, {
        metadata: { name, labels: { app: name.split('-')[0] }, ...metadata },
        spec: { nodeName: node.name, containers: [{ name: 'main', image: 'none' }] },
      });
      const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
      await kubectl.call('PATCH', `${path}/${name}/status`, { status: { phase: 'Running', conditions } });
    },
    /** Without `allowed`, the disruption controller has not seen it yet. */
    addBudget: async (name: string, app: string, allowed?: number) => {
      await kubectl.call('POST', BUDGETS, {
        metadata: { name },
        spec: { minAvailable: 2, selector: { matchLabels: { app } } },
      });
      if (allowed !== undefined) await setBudget(name, allowed);
    },
    deleteBudget: (name: string) => kubectl.call('DELETE', `${BUDGETS}/${name}`),
    evicted: async (): Promise<string[]> => (await terminating()).map(({ metadata }) => metadata.name),
    finishPods: async () => {
      for (const { metadata } of await terminating())
        await kubectl.call('DELETE', `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`, {
          gracePeriodSeconds: 0,
        });
    },
    /** Which of the things that a drain sets the Node has. */
    marks: async ({ name }: { name: string }) => {
      const { metadata, spec } = await kubectl.node(name);
      const has = {
        label: metadata.labels?.[EXCLUDE_LABEL],
        cordon: spec.unschedulable,
        note: metadata.annotations?.['outrigger/drain'],
      };
      return Object.entries(has).flatMap(([key, value]) => (value === undefined ? [] : [key]));
    },
  };
}

export type DrainKit = ReturnType<typeof drainKit>;
