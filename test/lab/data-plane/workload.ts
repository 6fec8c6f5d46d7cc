import { fileURLToPath } from 'node:url';
import { IMAGE } from './image.js';

export const SERVER = fileURLToPath(new URL('pod.js', import.meta.url));
export const POD_PORT = 8080;

/** A Pod that runs pod.js. The image has no Node, so it borrows the machine's. */
export function podTemplate(app: string, spec: object = {}) {
  const container = {
    name: 'server',
    image: IMAGE,
    imagePullPolicy: 'Never',
    args: ['chroot', '/machine', process.execPath, SERVER],
    env: [
      { name: 'APP', value: app },
      { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ],
    volumeMounts: [{ name: 'machine', mountPath: '/machine', readOnly: true }],
    readinessProbe: { tcpSocket: { port: POD_PORT }, periodSeconds: 1, timeoutSeconds: 5 },
  };
  return {
    metadata: { labels: { app } },
    spec: {
      containers: [container],
      volumes: [{ name: 'machine', hostPath: { path: '/' } }],
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      ...spec,
    },
  };
}
