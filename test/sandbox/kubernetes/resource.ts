import type { z } from 'zod';
import type { Request } from '../router.js';
import type { Metadata } from './metadata.js';
import type { Cause } from './status.js';

export interface ApiObject {
  metadata: Metadata;
  status?: unknown;
}

/** What differs between kinds. The store supplies everything they share. */
export interface Resource<T extends ApiObject = ApiObject> {
  kind: string;
  plural: string;
  apiVersion: string;
  namespaced: boolean;
  /** Like Go's decoder, it drops unknown fields and refuses wrong types. */
  schema: z.ZodType<T>;
  namePattern: RegExp;
  hasStatus?: boolean;
  /** Another subresource whose PUT writes the status. */
  statusSubresource?: string;
  /** For a kind that records who created it. */
  bodyOfCreate?(request: Request): unknown;
  /** A PUT to a missing object creates it. */
  createsOnUpdate?: boolean;
  /** A PUT must carry a resourceVersion. */
  requiresVersion?: boolean;
  /** DELETE answers with the object rather than a Status. */
  returnsDeleted?: boolean;
  /** Fields that `fieldSelector` accepts, besides name and namespace. */
  selectableFields?: string[];
  /** Applies defaults and allocations in place. `old` is missing on create. */
  prepare?(object: T, old: T | undefined, others: () => T[]): void;
  /** What the field manager notes in `managedFields`, for a kind whose readers care. */
  track?(object: T, old: T | undefined, now: number): void;
  validate?(object: T, old: T | undefined, others: () => T[]): Iterable<Cause>;
}
