import os from 'node:os';
import { type Call, profile } from './calls.js';
import type { Cluster } from './cluster.js';
import type { Contender } from './contenders.js';
import type { Sample } from './results.js';
import type { Server } from './servers.js';

export interface Sizes {
  services: number;
  buildSeconds: number;
  joining: number;
  nodes: number;
  /** Fewer than `nodes` makes Nodes share them. */
  servers?: number;
  events: number;
}

/** One contender's turn at one piece of work, on a cluster of its own. */
export interface Turn {
  cluster: Cluster;
  contender: Contender;
  sizes: Sizes;
  servers: Server[];
  /** Fills this contender's cell of a row. */
  record: (row: string, sample: Sample) => void;
}

export const seconds = (ms: number) => `${(ms / 1000).toFixed(ms < 1000 ? 3 : 1)} s`;

/** Times `work`, and prints where the controller's calls went. */
export async function measure(cluster: Cluster, work: () => Promise<unknown>) {
  const start = Date.now();
  const loads = [os.loadavg()[0]!];
  const sampler = setInterval(() => loads.push(os.loadavg()[0]!), 5000);
  await work().finally(() => clearInterval(sampler));
  const ms = Date.now() - start;
  const calls: Call[] = cluster.calls(start);
  const load = `load ${(loads.reduce((sum, each) => sum + each) / loads.length).toFixed(1)}`;
  console.error(profile(calls).join('\n'));
  return { start, ms, calls, load };
}
