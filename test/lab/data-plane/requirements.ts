import { spawnSync } from 'node:child_process';
import { requireProgram } from '../install/cache.js';
import { programVariables } from './programs.js';

const rule = (text: string) => `xtables-nft-multi iptables ${text}`;

/** Each is tried in namespaces that last only as long as its command. Without `-n`, `mount` makes /run/mount on the host. */
const FEATURES = {
  'namespaces (CONFIG_NET_NS, CONFIG_PID_NS, CONFIG_IPC_NS, CONFIG_UTS_NS) and CAP_SYS_ADMIN': 'true',
  'veth (CONFIG_VETH)': 'ip link add name one type veth peer name two',
  'bridges (CONFIG_BRIDGE)': 'ip link add name one type bridge',
  'tun (CONFIG_TUN and /dev/net/tun)': 'ip tuntap add name one mode tap',
  'cgroup v2 (CONFIG_CGROUPS)': 'mount -n -t cgroup2 -o ro cgroup /sys/fs/cgroup',
  'overlayfs (CONFIG_OVERLAY_FS)':
    'mount -n -t tmpfs run /run && cd /run && mkdir a b c && mount -t overlay -o lowerdir=a,upperdir=b,workdir=c overlay a',
  'NAT with nftables (CONFIG_NF_TABLES, CONFIG_NFT_COMPAT, CONFIG_NF_NAT)': rule('-t nat -A POSTROUTING -j MASQUERADE'),
  'connection tracking (CONFIG_NETFILTER_XT_MATCH_CONNTRACK)': rule('-A INPUT -m conntrack --ctstate NEW'),
  "kube-proxy's matches (CONFIG_NETFILTER_XT_MATCH_STATISTIC, _COMMENT, _MARK, _ADDRTYPE, _RECENT)": rule(
    '-A INPUT -m statistic --mode random --probability 0.5 -m comment --comment a -m mark --mark 1 -m addrtype --dst-type LOCAL -m recent --set',
  ),
  "the kernel's log, which the kubelet reads (/dev/kmsg)": ': </dev/kmsg',
};

export function requireRoot(): void {
  if (process.getuid?.() !== 0) throw new Error('The data plane makes namespaces and mounts, so run it as root.');
}

export function requireKernelFeatures(): void {
  for (const program of ['unshare', 'nsenter', 'setpriv']) requireProgram(program, 'run `apt-get install util-linux`');
  const namespaces = ['--net', '--pid', '--fork', '--mount', '--ipc', '--uts', '--cgroup'];
  const missing = Object.entries(FEATURES).flatMap(([feature, probe]) => {
    const options = { env: programVariables(), encoding: 'utf8' } as const;
    const { status, stderr } = spawnSync('unshare', [...namespaces, 'sh', '-c', probe], options);
    return status === 0 ? [] : [{ isBasic: probe === 'true', line: `- ${feature}: ${stderr.trim()}` }];
  });
  if (missing.length === 0) return;
  // Without namespaces, nothing else could be tried.
  const lines = (missing[0]!.isBasic ? missing.slice(0, 1) : missing).map(({ line }) => line);
  const fix = 'Load the modules, or use a VM or a privileged container whose kernel has them.';
  throw new Error(['The data plane needs what this machine does not give it:', ...lines, fix].join('\n'));
}
