import fs from 'node:fs';
import { startScheduler } from '../kubernetes/components.js';
import { type LabRig, startRig } from '../rig.js';
import { runFolder } from '../run/folder.js';
import { Authority } from './authority.js';
import type { Membership } from './machine-files.js';
import { CONTROL_PLANE_ADDRESS } from './network.js';

export interface ControlPlane extends LabRig {
  clusterCidr: string;
  authority: Authority;
  /** A new machine's credentials. */
  admit(nodeName: string): Membership;
}

/** The lab's API server, made reachable from the Nodes' network, with a controller manager and a scheduler. */
export async function startControlPlane(): Promise<ControlPlane> {
  const folder = fs.mkdtempSync(runFolder('control-plane-'));
  const authority = new Authority(folder);
  const ca = authority.own;
  const toKubelets = authority.issue('/O=system:masters/CN=kube-apiserver');
  const rig = await startRig({
    host: '0.0.0.0',
    flags: [
      '--authorization-mode=Node',
      '--enable-admission-plugins=NodeRestriction',
      `--client-ca-file=${ca.certFile}`,
      `--kubelet-client-certificate=${toKubelets.certFile}`,
      `--kubelet-client-key=${toKubelets.keyFile}`,
      `--kubelet-certificate-authority=${ca.certFile}`,
      '--kubelet-preferred-address-types=InternalIP',
    ],
  });
  const { kubernetes } = rig;
  const clusterCidr = claimClusterCidr();
  const [scheduler] = await Promise.all([
    startScheduler(folder, { ...kubernetes, token: kubernetes.adminToken }),
    kubernetes.startControllerManager([
      '--leader-elect=false',
      '--allocate-node-cidrs',
      `--cluster-cidr=${clusterCidr}`,
      `--cluster-signing-cert-file=${ca.certFile}`,
      `--cluster-signing-key-file=${ca.keyFile}`,
    ]),
  ]);

  function kubeconfig(subject: string): object {
    const { certFile, keyFile } = authority.issue(subject);
    const cluster = {
      server: `https://${CONTROL_PLANE_ADDRESS}:${new URL(kubernetes.url).port}`,
      'tls-server-name': 'localhost',
      'certificate-authority-data': btoa(kubernetes.ca),
    };
    return {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'lab', cluster }],
      users: [{ name: 'lab', user: { 'client-certificate': certFile, 'client-key': keyFile } }],
      contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
      'current-context': 'lab',
    };
  }

  return {
    ...rig,
    clusterCidr,
    authority,
    admit: (nodeName) => ({
      kubeletKubeconfig: kubeconfig(`/O=system:nodes/CN=system:node:${nodeName}`),
      proxyKubeconfig: kubeconfig('/CN=system:kube-proxy'),
      caFile: ca.certFile,
      clusterCidr,
    }),
    async close() {
      await Promise.all([scheduler.stop(), rig.close()]);
    },
  };
}

/** The run's clusters share one router, so no two may have the same Pod addresses. */
function claimClusterCidr(): string {
  for (let octet = 128; octet < 256; octet++) {
    if (fs.mkdirSync(runFolder('cluster-cidrs', String(octet)), { recursive: true })) return `10.${octet}.0.0/16`;
  }
  throw new Error('The lab has no Pod addresses left: start it again');
}
