import type { Result } from '../result.js';

export const ROWS: Record<string, () => Promise<Result[]>> = {
  calls: async () => (await import('./calls.js')).calls(),
  reaction: async () => (await import('./reaction.js')).idle(),
  busy: async () => (await import('./reaction.js')).busy(),
  churn: async () => (await import('./fairness.js')).churn(),
  'dead-nodes': async () => (await import('./fairness.js')).deadNodes(),
  throttled: async () => (await import('./fairness.js')).throttledResync(),
  nodes: async () => (await import('./nodes.js')).nodes(),
  services: async () => (await import('./scaling.js')).services(),
  'azure-services': async () => (await import('./scaling.js')).azureServices(),
  'azure-unthrottled': async () => (await import('./scaling.js')).azureServices({ throttles: false }),
  clusters: async () => (await import('./scaling.js')).clusters(),
  'watch-memory': async () => (await import('./watch-memory.js')).watchMemory(),
  'cold-start': async () => (await import('./cold-start.js')).coldStart(),
  fleet: async () => (await import('./fleet.js')).fleet(),
  'fleet-status': async () => (await import('./fleet-status.js')).fleetStatus(),
  sweep: async () => (await import('./sweep.js')).sweep(),
  cost: async () => (await import('./cost.js')).cost(),
  'failover-cost': async () => (await import('./failover-cost.js')).failoverCost(),
};
