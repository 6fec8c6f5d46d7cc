import { randomUUID } from 'node:crypto';
import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { digest } from '../../model/digest.js';
import { codeOf } from '../../model/errors.js';
import type { Processes } from '../../model/ports.js';

/** Where a process ID means what it means to us: containers may share a host name but not their IDs. */
const place = digest([hostname(), pidNamespace()]);
const self = `${place}.${process.pid}.${randomUUID()}`;

/** A process elsewhere is never known to be gone, so its locks have to expire. */
export const localProcesses = {
  self,
  isGone(other: string): boolean {
    const [otherPlace, pid] = other.split('.');
    if (otherPlace !== place || other === self) return false;
    return Number(pid) === process.pid || !isRunning(Number(pid));
  },
} satisfies Processes;

/** Undefined unless that process is known to run here. */
export function runningPidOf(other: string): number | undefined {
  const [otherPlace, pid] = other.split('.');
  return otherPlace === place && !localProcesses.isGone(other) ? Number(pid) : undefined;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

function pidNamespace(): string {
  try {
    return readlinkSync('/proc/self/ns/pid');
  } catch {
    return '';
  }
}
