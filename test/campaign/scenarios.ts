import type { ServiceShape } from './clouds/testbed.js';
import type { Edit } from './cluster.js';

export interface Scenario {
  /** Settled one by one, before any fault. The first Node is always there. */
  given: Edit[];
  /** It can never settle, so it gets a few seconds before the edits. */
  refused?: Edit;
  /** Each is made once the one before it has been dealt with. */
  edits: Edit[];
  /** The user makes this edit at the very moment of the fault. */
  meanwhile?: Edit;
  /** The only effects tried, where the others would repeat another scenario. */
  only?: string[];
  clouds?: string[];
}

export const RANGES = [[], ['203.0.113.0/24'], ['203.0.113.0/28', '198.51.100.0/24']];

export const web: ServiceShape = { ports: [80], ranges: RANGES[1]!, internal: false, variant: false };
const a = (changes: Partial<ServiceShape> = {}): Edit => ({ service: 'a', to: { ...web, ...changes } });
const deleted: Edit = { service: 'a', to: 'deleted' };
const joins: Edit = { node: 1, to: 'ready' };
const variant = true;

export const SCENARIOS: Record<string, Scenario> = {
  'node-joins': { given: [a()], edits: [joins] },
  'node-dies': { given: [joins, a()], edits: [{ node: 1, to: 'dead' }] },
  'node-stops': { given: [joins, a()], edits: [{ node: 1, to: 'stopped' }], clouds: ['openstack'] },
  'node-unready': { given: [joins], edits: [{ node: 1, to: 'unready' }] },
  'route-removed': { given: [joins], edits: [{ node: 1, to: 'deleted' }] },
  created: { given: [], edits: [a()] },
  'nlb-created': { given: [], edits: [a({ variant })], clouds: ['aws'] },
  ports: { given: [a({ variant })], edits: [a({ variant, ports: [81], ranges: RANGES[2] })] },
  ranges: { given: [a({ ranges: [] })], edits: [a({ ranges: RANGES[2] })] },
  'to-internal': { given: [a()], edits: [a({ internal: true, ports: [81] })], clouds: ['azure', 'openstack'] },
  'to-public': {
    given: [a({ internal: true, ports: [80, 81], ranges: [] })],
    edits: [a()],
    clouds: ['azure', 'openstack'],
  },
  // An AWS load balancer keeps its scheme, so the way there is through another type.
  'to-internal-and-back': {
    given: [a()],
    edits: [a({ demoted: true }), a({ internal: true }), a({ demoted: true }), a()],
    only: ['die-after', 'lose-reply', 'land-late'],
    clouds: ['aws'],
  },
  'marked-internal': {
    given: [a({ variant })],
    refused: a({ variant, internal: true, ports: [80, 81], ranges: [] }),
    edits: [deleted],
    clouds: ['aws'],
  },
  shared: {
    given: [a({ variant }), { service: 'b', to: { ...web, variant, ports: [90], host: 'a' } }],
    edits: [deleted],
  },
  deleted: { given: [a()], edits: [deleted] },
  orphan: { given: [a()], edits: [{ service: 'a', to: 'vanished' }] },
  'deleted-while-built': { given: [], edits: [a()], meanwhile: deleted, only: ['die-after', 'land-late'] },
  'variant-deleted-while-built': { given: [], edits: [a({ variant })], meanwhile: deleted, only: ['land-late'] },
  'internal-while-built': {
    given: [],
    edits: [a()],
    meanwhile: a({ internal: true }),
    only: ['land-late'],
    clouds: ['azure', 'openstack'],
  },
  'wanted-again': { given: [a()], edits: [a({ demoted: true })], meanwhile: a(), only: ['none'] },
};
