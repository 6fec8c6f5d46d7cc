import type { Kubectl } from './kubectl.js';

export const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';
const PODS = '/api/v1/namespaces/default/pods';

/** One Pod with one volume on a Node, and what kube-controller-manager does to them once that is out of service. */
export function workloadOn(kubectl: Kubectl, node: string) {
  const attach = (volumesAttached: object[] | null) =>
    kubectl.call('PATCH', `/api/v1/nodes/${node}/status`, { status: { volumesAttached } });
  const name = `db-${node}`;
  return {
    async create() {
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
      const spec = { nodeName: node, containers: [{ name: 'db', image: 'db' }], volumes };
      await kubectl.call('POST', PODS, { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
      await attach([{ name: `kubernetes.io/csi/disks^${name}`, devicePath: '' }]);
    },
    deletePod: () => kubectl.call('DELETE', `${PODS}/${name}?gracePeriodSeconds=0`, { gracePeriodSeconds: 0 }),
    detachVolume: () => attach(null),
  };
}
