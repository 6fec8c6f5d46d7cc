import type { Capability } from './cloud.js';
import type { Cluster } from './cluster.js';
import type { Controller, Reader } from './controller.js';
import type { Declaration, Values } from './declarations.js';
import type { DiagnosisRequest, Finding } from './diagnosis.js';
import type { Brake } from './limits.js';
import type { ResourceKind } from './objects.js';
import type { Effect } from './plan.js';
import type { PolicyRule } from './ports.js';
import type { WorkQueue } from './work-queue.js';

/** Writes to these objects wake the controller's work queue. */
export interface Watch {
  kind: ResourceKind;
  /** Whose writes count too, such as `status`. */
  subresources: string[];
  /** For a write in the audit log that changes nothing of interest, such as a heartbeat. */
  isNoise?(write: { verb: string; subresource?: string }): boolean;
  admission: {
    subresources: string[];
    /** A CEL expression by which the API server spares the webhook the writes that do not matter. */
    condition: { name: string; expression: string };
    /** The same question, for an API server too old to ask it. The objects are not validated, and one may be null. */
    matters(object: unknown, oldObject: unknown): boolean;
  };
}

/** A value that is given by a flag, and stored with the cluster under its key in `settings`. */
export interface Setting<Value> extends Declaration<Value> {
  /** With its placeholder: `--node-grace <duration>`, or `--some-switch [boolean]`. */
  flag: string;
  /** Checks the parsed value when it comes in a function's payload. */
  schema: { safeParse(value: unknown): { success: boolean; data?: Value } };
  /** It is not stored, except while its controller is off and shares a flag with one that is on. */
  isTransient?: boolean;
}

export type Settings = Record<string, Setting<unknown>>;

/** For a controller that must notice an outage of the API server at once. It needs a work queue of its own. */
export interface Watchdog {
  /** The longest time from one reconcile to the next. */
  everyMs: number;
  /** An API server that takes longer over a request counts as down. */
  timeoutMs: number;
}

/** All that is known of a controller before it runs. It loads no other code, so the webhook stays small. */
export interface ControllerDefinition<Declared extends Settings = Settings> {
  /** For `--controllers`. */
  name: string;
  aliases?: string[];
  /** What its records are stored under, if not its name. Definitions that share an ID are run by one controller. */
  id?: string;
  /** For its reference page: what it does, in whole sentences. */
  summary: string;
  /** Whether `*` includes it, or on which clouds it does. */
  enabledByDefault: boolean | string[];
  /** For `doctor`: what follows if `*` includes it and the list leaves it out. It completes "so …". */
  ifLeftOut?: string;
  /** The controllers that run whenever it does, unless the list turns them off by name. */
  implies?: string[];
  /** The controller that it cannot run without. */
  requires?: string;
  workQueue: WorkQueue;
  watches: Watch[];
  /** It is safe with objects as old as the last sweep. If all of a work queue's are, `serve` spares it most lists. */
  toleratesCache?: true;
  /** Beside those for its Lease and for Events, which every controller has. */
  rights: PolicyRule[];
  /** If the cloud lacks one, it does not run. That is an error if it was turned on by name. */
  needs: Capability[];
  /** By provider: why it is refused there all the same, and what to use instead. */
  refusedOn?: Record<string, string>;
  /** What `doctor` warns of in that case, if anything. */
  ifUnable?: { message: string; fix: string };
  /** `own` is kube-system/outrigger-<name>, which lets it work beside a healthy in-cluster controller. */
  lease: 'upstream' | 'own';
  runs: {
    /** While the API server answers. */
    online: boolean;
    /** While it does not: the only effects that it may then have, and what it does, as in "Outrigger goes on to …". */
    offline?: {
      effects: Effect[];
      does: string;
      /** Whether it then acts although another controller was last seen holding its Lease. */
      evenInStandby?(settings: Values<Declared>): boolean;
    };
  };
  watchdog?(settings: Values<Declared>): Watchdog;
  settings: Declared;
  brake?(settings: Values<Declared>): Brake;
  /** What the cloud must know of its settings to check them for `doctor`. */
  toDiagnose?(settings: Values<Declared>): Omit<DiagnosisRequest, 'needs'>;
  /** These settings give it nothing to do. */
  isIdle?(settings: Values<Declared>): boolean;
  /** Throws ConfigError for settings that it cannot run with. */
  check?(settings: Values<Declared>): void;
  /** Its own lines of `doctor`, once the API server and the cloud have answered. It changes nothing. */
  diagnose?(cluster: Cluster, settings: Values<Declared>): Promise<Finding[]>;
  /** A work queue's controllers are all loaded before any of them writes. */
  load(reader: Reader, settings: Values<Declared>): Promise<Controller>;
}

/** A setting that has a value only if it is given. */
export function optionalSetting<Value extends {}>(
  setting: Omit<Setting<Value>, 'value' | 'default'>,
): Setting<Value | undefined> {
  return setting;
}

export function settingWithDefault<Value extends {}>(
  setting: Omit<Setting<Value>, 'value'> & { default: string },
): Setting<Value> {
  return setting;
}

/** Lets the type checker infer the settings' types. */
export function defineController<Declared extends Settings>(
  definition: ControllerDefinition<Declared>,
): ControllerDefinition<Declared> {
  return definition;
}

export function idOf({ id, name }: ControllerDefinition): string {
  return id ?? name;
}
