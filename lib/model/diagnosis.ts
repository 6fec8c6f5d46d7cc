import type { Capability } from './cloud.js';

/** One line of `doctor`. Whatever is not `ok` says how to fix it. */
export type Finding = { check: string; message: string } & (
  { status: 'ok' } | { status: 'warning' | 'failed'; fix: string }
);

export interface DiagnosisRequest {
  /** What the cluster's controllers need, whether or not the cloud has it. */
  needs: Capability[];
  /** The name of the hook that `drain` is to complete. */
  lifecycleHook?: string;
}
