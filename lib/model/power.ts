import type { InstanceQuery } from './cloud.js';
import type { Permit } from './permit.js';

/** Stricter than an `InstanceReading`, whose `stopped` is upstream's and includes machines that may still write. */
export type PowerReading =
  /** It plainly runs, and no change of its power is pending. `cannotStop` is why the cloud would refuse to stop it. */
  | { state: 'on'; cannotStop?: string }
  /** Proof: nothing runs on it, and nothing resumes when it starts. */
  | { state: 'off' }
  /** On its way off, or on. `shows` is the cloud's own name for the state. */
  | { state: 'stopping' | 'starting'; shows: string }
  /** Such as hibernated, paused or in error: time alone makes it neither on nor off. */
  | { state: 'unproven'; shows: string }
  | { state: 'terminated' }
  /** A not-found answer for this very ID, never an omission from a list. */
  | { state: 'not-found' }
  | { state: 'foreign'; why: string }
  | { state: 'unknown'; error: unknown };

export interface PowerQuery extends InstanceQuery {
  providerId: string;
}

export interface PowerStates {
  /** One reading per query, in order. Each is asked of the cloud afresh. */
  read(queries: PowerQuery[]): Promise<PowerReading[]>;
}

/** Each resolves once the cloud has accepted the request. Only a later reading shows that it took effect. */
export interface PowerControl {
  /** As abruptly as the cloud can, and without giving up the machine's disks or its place on a host if that can be. */
  powerOff(providerId: string, permit: Permit): Promise<void>;
  start(providerId: string, permit: Permit): Promise<void>;
}
