import fs from 'node:fs';
import path from 'node:path';
import { runCommand } from '../run/command.js';
import { cacheFolder, installOnce, requireProgram } from './cache.js';

/** Everything the lab takes from Debian. Changing a list unpacks that set again. */
const PACKAGES = {
  openstack: [
    'python3-keystone',
    'python3-neutron',
    'python3-octavia',
    'python3-ovn-octavia-provider',
    'python3-nova',
    'python3-placement',
    'python3-glance',
    'python3-openstackclient',
    'python3-octaviaclient',
    'python3-pymysql',
    'python3-waitress',
    'mariadb-server-core',
  ],
  'data-plane': [
    'openvswitch-switch',
    'ovn-central',
    'ovn-host',
    'iproute2',
    'ethtool',
    'iptables',
    'containerd',
    'runc',
    'containernetworking-plugins',
    'busybox-static',
  ],
} as const;

type PackageSet = keyof typeof PACKAGES;

/** Dependencies that the lab never uses, or takes from the host. */
const HOST_PLUMBING = /systemd|udev|iscsi|sudo_|dbus|qemu|^(util-linux|mount_|kmod_|lib(mount|blkid|uuid|smartcols)1)/;

/** Debian's own: the packages' compiled modules fit no other. */
export const PYTHON = '/usr/bin/python3';

export function debianRoot(set: PackageSet): string {
  return cacheFolder(set, 'root');
}

/** Unpacks rather than installs: apt would start daemons, and bring systemd-sysv, udev and open-iscsi onto the host. */
export function installDebianPackages(set: PackageSet): void {
  requireDebian12();
  requireProgram(PYTHON, 'run `apt-get install python3`');
  installOnce(cacheFolder(set), PACKAGES[set], () => {
    requireProgram('apt-get', 'put /usr/bin on PATH, or use a Debian 12 system that has apt');
    const scratch = cacheFolder(set, 'apt');
    for (const archive of download(PACKAGES[set], scratch)) {
      if (!HOST_PLUMBING.test(path.basename(archive))) runCommand('dpkg-deb', ['--extract', archive, debianRoot(set)]);
    }
    fs.rmSync(scratch, { recursive: true });
  });
}

/** apt keeps its lists and archives in `scratch`, so the host's stay as they are. */
function download(packages: readonly string[], scratch: string): string[] {
  const lists = path.join(scratch, 'lists');
  const archives = path.join(scratch, 'archives');
  for (const folder of [lists, archives]) fs.mkdirSync(path.join(folder, 'partial'), { recursive: true });
  const settings = [
    `Dir::State::lists=${lists}`,
    `Dir::Cache=${scratch}`,
    `Dir::Cache::archives=${archives}`,
    'Debug::NoLocking=1',
    'Acquire::Retries=3',
  ].flatMap((setting) => ['-o', setting]);
  const downloadOnly = ['--download-only', '--reinstall', '--no-install-recommends'];

  runCommand('apt-get', ['update', '-qq', ...settings]);
  runCommand('apt-get', ['install', '-qq', ...downloadOnly, ...settings, ...packages]);
  return fs
    .readdirSync(archives)
    .filter((name) => name.endsWith('.deb'))
    .toSorted()
    .map((name) => path.join(archives, name));
}

function requireDebian12(): void {
  const release = fs.existsSync('/etc/os-release') ? fs.readFileSync('/etc/os-release', 'utf8') : '';
  if (!/^ID=debian$/m.test(release) || !/^VERSION_ID="12"$/m.test(release)) {
    throw new Error(
      'The lab needs Debian 12, whose OpenStack packages it runs: use a container or VM, such as the image node:20-bookworm.',
    );
  }
}
