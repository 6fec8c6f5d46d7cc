import type { Kubectl } from './kubectl.js';

const SLICES = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices';

const CONDITIONS = {
  ready: { ready: true, serving: true, terminating: false },
  starting: { ready: false, serving: false, terminating: false },
  draining: { ready: false, serving: true, terminating: true },
  stopping: { ready: false, serving: false, terminating: true },
};

export type Pods = Partial<Record<keyof typeof CONDITIONS, { name: string }[]>>;

/** Does the EndpointSlice controller's work for a Service that has a Pod on each of these Nodes. */
export async function placePods(kubectl: Kubectl, service: string, pods: Pods) {
  const endpoints = Object.entries(pods)
    .flatMap(([state, nodes]) => nodes.map(({ name }) => ({ nodeName: name, conditions: CONDITIONS[state] })))
    .map((endpoint, index) => ({ ...endpoint, addresses: [`10.244.0.${index + 1}`] }));
  const name = `${service}-1`;
  if (await kubectl.call('GET', `${SLICES}/${name}`)) return kubectl.call('PATCH', `${SLICES}/${name}`, { endpoints });
  return kubectl.call('POST', SLICES, {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { name, labels: { 'kubernetes.io/service-name': service } },
    addressType: 'IPv4',
    endpoints,
  });
}
