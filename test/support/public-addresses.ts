import { readFileSync } from 'node:fs';
import type { RequestTest } from './test-cloud.js';

/** What a user does with their own public addresses. */
export interface SimulatedAddresses {
  /** Resolves to the new address, which is free. */
  allocate(pool?: string): Promise<string>;
  /** Takes it from whoever has it. */
  attach(ip: string, machine: { id: string }): Promise<unknown>;
  /** The ID of the machine that has it just now. */
  holderOf(ip: string): string | undefined;
  exists(ip: string): boolean;
  /** A request that attaches, moves or detaches one. */
  isMove: RequestTest;
}

const page = readFileSync(new URL('../../docs/address-rights.md', import.meta.url), 'utf8');

/** The JSON blocks of docs/address-rights.md, in order. */
export const ADDRESS_RIGHTS = [...page.matchAll(/```json\n([^`]+)```/g)].map(([, json]) => JSON.parse(json!));
export const AWS_ADDRESS_RIGHTS: string[] = ADDRESS_RIGHTS[0].Statement.flatMap(({ Action }) => Action);
