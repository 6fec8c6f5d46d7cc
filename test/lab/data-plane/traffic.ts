// Requests from a client's own network namespace, which leads nowhere but into the lab.
import { spawn } from 'node:child_process';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { runFolder } from '../run/folder.js';
import type { Client } from './network.js';
import { entering, startIn } from './programs.js';
import { SERVER } from './workload.js';

const CLIENT = fileURLToPath(new URL('client.js', import.meta.url));

export interface Target {
  address: string;
  /** Default: 80. */
  port?: number;
  protocol?: 'TCP' | 'UDP';
}

export interface Tally {
  sent: number;
  lost: number;
  /** The distinct values in the answers, each sorted. */
  apps: string[];
  nodes: string[];
  clients: string[];
}

type Answer = Record<'app' | 'node' | 'client', string>;

function startClient(from: Client, { address, port = 80, protocol = 'TCP' }: Target, count: number | 'steady') {
  const claims = runFolder('client-ports', from.address);
  const argv = [process.execPath, CLIENT, claims, protocol, from.address, address, String(port), String(count)];
  const child = spawn('nsenter', [...entering(from.namespace), ...argv], { stdio: ['pipe', 'pipe', 'inherit'] });
  const results = json(child.stdout) as Promise<(Answer | null)[]>;
  return async (): Promise<Tally> => {
    child.stdin.end();
    const all = await results;
    const answers = all.filter((each) => each !== null);
    const distinct = (key: keyof Answer) => [...new Set(answers.map((each) => each[key]))].toSorted();
    const lost = all.length - answers.length;
    return { sent: all.length, lost, apps: distinct('app'), nodes: distinct('node'), clients: distinct('client') };
  };
}

/** A server outside the cloud, at that client's address, which answers as the Pods do. */
export async function startOutsideServer({ namespace }: Client) {
  const server = startIn(namespace, [process.execPath, SERVER], runFolder('outside-server.log'), { APP: 'outside' });
  await server.waitUntilReady(() => server.log().includes('listening'));
  return { close: () => server.stop() };
}

/** With two members of which one is dead, the chance that 40 requests miss it is one in 10^12. */
export function send(from: Client, to: Target, count = 40): Promise<Tally> {
  return startClient(from, to, count)();
}

/** Sends twenty requests a second for as long as `work` takes. */
export async function underLoad(from: Client, to: Target, work: () => Promise<unknown>): Promise<Tally> {
  const finish = startClient(from, to, 'steady');
  await work().catch(async (error: unknown) => {
    await finish();
    throw error;
  });
  return finish();
}
