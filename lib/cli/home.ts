import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { keepAliveAgents } from '../http/agents.js';
import type { Reporter } from '../model/activity.js';
import { ConfigError } from '../model/errors.js';
import { PRODUCT } from '../model/version.js';
import type { Home } from '../operations/enrol.js';
import { resourcesOf } from '../runtime/deployed/aws.js';
import type { Functions } from '../runtime/deployed/functions.js';
import type { SecretsOptions } from '../runtime/deployed/secrets-manager.js';
import { FileSecrets } from '../runtime/embedded/file-secrets.js';
import { FileStore } from '../runtime/embedded/file-store.js';
import type { PostgresState } from '../runtime/postgres/open.js';
import type { Flags } from './flags.js';
import type { Terminal } from './terminal.js';

export interface OpenHome extends Home {
  /** Where it is, in words. */
  place: string;
  /** Only a stage has them. */
  functions?: () => Promise<Functions>;
  /** Set for a state folder. */
  folder?: string;
  /** Set for PostgreSQL, where a process must be a `Replica` to take locks. */
  database?: PostgresState;
}

type HomeFlags = Pick<Flags, 'stateDir' | 'stateUrl' | 'stage'>;

export async function openHome(
  flags: Flags,
  terminal: Terminal,
  { server, report }: { server?: string; report?: Reporter } = {},
): Promise<OpenHome> {
  if (flags.stage !== undefined) return deployedHome(flags.stage, { clock: terminal.clock, report });
  const url = stateUrlOf(flags, terminal);
  if (url !== undefined) {
    const database = await openDatabase(url, terminal);
    return { ...database, database };
  }
  const folder = stateFolderOf(flags, terminal, server);
  return { place: folder, folder, store: new FileStore(folder), secrets: new FileSecrets(folder) };
}

/** Any of the flags overrides the variable. */
export function stateUrlOf({ stateUrl, stateDir, stage }: HomeFlags, { env }: Terminal): string | undefined {
  return stateUrl ?? ((stateDir ?? stage) === undefined ? env.OUTRIGGER_STATE_URL || undefined : undefined);
}

/**
 * Many clusters are called "kubernetes", so one given by flags has a default folder of its own,
 * named after its API server.
 */
export function stateFolderOf({ stateDir }: HomeFlags, { env }: Terminal, server?: string): string {
  if (/^postgres(ql)?:\/\//i.test(stateDir ?? ''))
    throw new ConfigError('--state-dir takes a folder. Give a database as --state-url.');
  const base = join(env.XDG_STATE_HOME || join(env.HOME || homedir(), '.local', 'state'), PRODUCT);
  const folder =
    stateDir ?? (server ? join(base, 'servers', server.replace(/^\w+:\/\/|\/+$/g, '').replace(/[^\w.-]/g, '_')) : base);
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false) {
    throw new ConfigError(`--state-dir ${folder} is not a folder. Give a folder, or a path where one can be made.`);
  }
  return folder;
}

/** The PostgreSQL client is loaded only for a command that needs it. */
export async function openDatabase(url: string, { env }: Terminal): Promise<PostgresState> {
  return (await import('../runtime/postgres/open.js')).openPostgres(url, env.OUTRIGGER_STATE_KEY);
}

/** The AWS SDK is loaded only for a command that needs it. */
async function deployedHome(stage: string, waiting: Pick<SecretsOptions, 'clock' | 'report'>): Promise<OpenHome> {
  const { DynamoStore } = await import('../runtime/deployed/dynamo-store.js');
  const { SecretsManager } = await import('../runtime/deployed/secrets-manager.js');
  const { table, secretPrefix } = resourcesOf(stage);
  const options = { agents: keepAliveAgents() };
  const store = new DynamoStore(table, options);
  return {
    place: `the stage ${stage}`,
    store,
    secrets: new SecretsManager(secretPrefix, { ...options, ...waiting }),
    region: () => store.region(),
    functions: async () => new (await import('../runtime/deployed/functions.js')).Functions(stage, options),
  };
}
