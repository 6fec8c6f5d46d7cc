// What a machine has on its disk before it first boots.
import fs from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { IMAGE } from './image.js';
import { MTU } from './network.js';
import { unpacked } from './programs.js';

/** How a machine joins its cluster. */
export interface Membership {
  kubeletKubeconfig: object;
  proxyKubeconfig: object;
  /** Signs the API server's client certificate. */
  caFile: string;
  clusterCidr: string;
}

/** The kubelet would write these, and they are the whole host's. It is shown files instead. */
const SYSCTLS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};
export const KUBELET_SYSCTLS = Object.keys(SYSCTLS);

/** containerd fills in the Pod CIDR once the kubelet has one. Packets for other Nodes' Pods go to the cloud's router. */
const POD_NETWORK = {
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      mtu: MTU,
      isDefaultGateway: true,
      hairpinMode: true,
      ipam: { type: 'host-local', subnet: '{{.PodCIDR}}' },
    },
  ],
};

export function writeMachineFiles(folder: string, membership: Membership): void {
  function write(name: string, text: string) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), text, { mode: 0o755 });
  }
  for (const empty of ['lib/kubelet', 'log']) fs.mkdirSync(path.join(folder, empty), { recursive: true });
  for (const [setting, value] of Object.entries(SYSCTLS)) write(`sysctl/${setting}`, `${value}\n`);
  write('pod-network.json', JSON.stringify(POD_NETWORK));
  // Told that it is rootless, runc does without the cgroups that it cannot make.
  write('runc', `#!/bin/sh\nexec runc --rootless=true "$@"\n`);
  write('containerd.toml', containerdConfig(folder));
  write('kubelet.conf', stringify(membership.kubeletKubeconfig));
  write('kubelet.yaml', stringify(kubeletConfig(membership)));
  write('kube-proxy.conf', stringify(membership.proxyKubeconfig));
  write('kube-proxy.yaml', stringify(proxyConfig(folder, membership)));
}

function containerdConfig(folder: string): string {
  return `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${IMAGE}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = ${JSON.stringify(unpacked('usr/lib/cni'))}
conf_dir = "/var/lib/cni/net.d"
conf_template = "${folder}/pod-network.json"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { BinaryName = "${folder}/runc" }
`;
}

function kubeletConfig({ caFile }: Membership): object {
  const [, openFiles] = /^Max open files +\d+ +(\d+)/m.exec(fs.readFileSync('/proc/self/limits', 'utf8'))!;
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: { x509: { clientCAFile: caFile } },
    serverTLSBootstrap: true,
    // The rest fits it into a host that it shares: no cgroups, no raised limits, and no eviction for the host's troubles.
    cgroupDriver: 'cgroupfs',
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    oomScoreAdj: 0,
    maxOpenFiles: Number(openFiles),
    failSwapOn: false,
    evictionHard: { 'memory.available': '1Mi' },
    imageGCHighThresholdPercent: 100,
    resolvConf: '',
    volumePluginDir: '/var/lib/kubelet/volume-plugins',
  };
}

function proxyConfig(folder: string, { clusterCidr }: Membership): object {
  return {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    clientConnection: { kubeconfig: path.join(folder, 'kube-proxy.conf') },
    mode: 'iptables',
    clusterCIDR: clusterCidr,
    oomScoreAdj: 0,
    // The size of the connection table is the whole host's.
    conntrack: { maxPerCore: 0 },
  };
}
