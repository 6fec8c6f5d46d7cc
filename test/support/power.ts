import { readFileSync } from 'node:fs';
import type { RequestTest } from './test-cloud.js';

/** What a story about fencing may do to a simulated cloud. */
export interface SimulatedPower {
  /** `stopping` lasts until the machine's power is next set. */
  show(machine: { id: string }, state: 'stopping' | 'hibernated'): unknown;
  /** The cloud accepts a power-off of it, and shows it as stopping for good. */
  neverConfirm(machine: { id: string }): void;
  isPowerOff: RequestTest;
  /** On OpenStack, a request is known by its body. The log keeps none, so there these two match in faults only. */
  isStart: RequestTest;
}

const page = readFileSync(new URL('../../docs/power-rights.md', import.meta.url), 'utf8');
const [policy, role] = [...page.matchAll(/```json\n([^`]+)```/g)].map(([, json]) => JSON.parse(json!));

/** As docs/power-rights.md gives them. */
export const POWER_RIGHTS: Record<'aws' | 'azure', string[]> = { aws: policy.Statement[0].Action, azure: role.Actions };
