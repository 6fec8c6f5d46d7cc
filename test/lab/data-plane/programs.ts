// Running the programs that were unpacked for the data plane, each in a network namespace.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { cacheFolder } from '../install/cache.js';
import { debianRoot } from '../install/debian.js';
import { Daemon } from '../run/daemon.js';
import { runFolder } from '../run/folder.js';

/** The network namespace of the tests themselves, of Outrigger, and of OpenStack's and Kubernetes' control planes. */
export const CONTROL_PLANE = 'control-plane';

export const unpacked = (...parts: string[]) => path.join(debianRoot('data-plane'), ...parts);

export function programVariables(): Record<string, string> {
  const libraries = unpacked(`usr/lib/${os.machine()}-linux-gnu`);
  const own = ['usr/bin', 'usr/sbin', 'bin', 'sbin', 'usr/lib/openvswitch-switch'].map((each) => unpacked(each));
  return {
    PATH: [...own, cacheFolder('kubelet', 'bin'), '/usr/bin', '/usr/sbin', '/bin', '/sbin'].join(':'),
    LD_LIBRARY_PATH: libraries,
    XTABLES_LIBDIR: path.join(libraries, 'xtables'),
  };
}

/** Debian's alternatives would do this on installing. */
export function linkIptables(): void {
  fs.mkdirSync(runFolder('bin'));
  for (const family of ['iptables', 'ip6tables'])
    for (const job of ['', '-save', '-restore'])
      fs.symlinkSync(unpacked('usr/sbin/xtables-nft-multi'), runFolder('bin', family + job));
}

function variables(more: Record<string, string>): Record<string, string> {
  const env = programVariables();
  return { ...env, PATH: `${runFolder('bin')}:${env.PATH}`, ...more };
}

/** The arguments of `nsenter`. */
export function entering(namespace: string): string[] {
  return [`--net=${namespace === CONTROL_PLANE ? '/proc/self/ns/net' : `/run/netns/${namespace}`}`];
}

/** Runs a program to its end, and returns what it printed. */
export function runIn(namespace: string, argv: string[], env: Record<string, string> = {}): string {
  const options = { env: variables(env), encoding: 'utf8', stdio: 'pipe' } as const;
  return execFileSync('nsenter', [...entering(namespace), ...argv], options);
}

export function startIn(namespace: string, argv: string[], logFile: string, env: Record<string, string> = {}): Daemon {
  return new Daemon('nsenter', [...entering(namespace), ...argv], logFile, variables(env));
}

/** Each command is a line of arguments for `ip`. */
export function ip(namespace: string, ...commands: string[]): void {
  for (const command of commands) runIn(namespace, ['ip', ...command.split(' ')]);
}

export function addNamespace(name: string): void {
  ip(CONTROL_PLANE, `netns add ${name}`);
  ip(name, 'link set lo up');
}
