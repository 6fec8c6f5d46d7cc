import type { Permit } from './permit.js';

/** The cloud's word, read from its API, that it is about to take a machine away. */
export interface Notice {
  /**
   * - `interruption`: it takes back spare capacity, within minutes.
   * - `maintenance`: it will reboot, stop or retire the machine, days after it first says so.
   * - `termination`: the machine's group is removing it.
   */
  kind: 'interruption' | 'maintenance' | 'termination';
  /** In the cloud's words, and the same in every reading. It completes "because of …". */
  what: string;
  /** The earliest time at which it happens, if the cloud says. */
  at?: number;
  /** The hook that was asked about, on a termination. */
  hook?: LifecycleHook;
}

export interface LifecycleHook {
  name: string;
  group: string;
  /** For how long it holds a machine. Missing if the group has no such hook for terminations. */
  timeoutMs?: number;
  /** One of the group's hooks holds the machine now. The cloud does not say which. */
  isWaiting: boolean;
}

export interface NoticeReading {
  notices: Notice[];
  /** Set if some kind of notice could not be read, so that there may be more. */
  error?: unknown;
}

export interface Notices {
  /** One reading per providerID, in order. Terminations are read only if a hook is named. */
  read(providerIds: string[], lifecycleHook: string | undefined): Promise<NoticeReading[]>;
  /** Succeeds if that hook no longer holds the machine. */
  completeHook(providerId: string, hook: Pick<LifecycleHook, 'name' | 'group'>, permit: Permit): Promise<void>;
}
