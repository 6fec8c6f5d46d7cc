import { z } from 'zod';
import { firstDuplicate, omit } from '../../json.js';
import { Refusal, type Router } from '../../router.js';
import type { Call } from '../call.js';
import { sameText } from '../filters.js';
import { parseBody, parseChanges } from './bodies.js';
import { invalidOption, notFound, octaviaError } from './errors.js';
import { list } from './listing.js';
import type { LoadBalancer, Member, Pool } from './model.js';
import { memberPost, memberSettings, type newMember } from './schemas.js';
import type { OctaviaState } from './state.js';

type NewMember = z.infer<typeof newMember>;

const FILTERS = ['address', 'protocol_port', 'subnet_id', 'weight', 'backup', 'monitor_address', 'monitor_port'];
/** Octavia refuses to balance onto the link-local metadata service. Only ever compared with, never contacted. */
const RESERVED_ADDRESS = '169.254.169.254';
/** A batch leaves these as they were unless it names them. Everything else returns to its default. */
const KEPT_UNLESS_SENT = ['name', 'tags', 'subnet_id'];

const endpointOf = ({ address, protocol_port }: NewMember) => `ip ${address} on protocol_port ${protocol_port}`;

export function addMemberRoutes(router: Router<Call>, state: OctaviaState): void {
  const locatePool = (call: Call, id: string): [LoadBalancer, Pool] => {
    try {
      return state.pool(call, id);
    } catch (error) {
      if (!(error instanceof Refusal) || error.reply.status !== 404) throw error;
      // The web framework finds the pool while routing, and has an error shape of its own.
      throw new Refusal({
        status: 404,
        body: { code: 404, title: 'Bad Request', description: `Pool ${id} not found.` },
      });
    }
  };
  const locate = (call: Call, poolId: string, id: string): [LoadBalancer, Pool, Member] => {
    const [loadBalancer, pool] = locatePool(call, poolId);
    const member = pool.members.find((candidate) => candidate.id === id);
    if (!member) throw notFound('Member', id);
    return [loadBalancer, pool, member];
  };

  router.on('GET /pools/:pool/members', (call, poolId) => {
    const views = locatePool(call, poolId)[1].members.map((member) => ({ ...member }));
    return list(state, call, { plural: 'members', filters: FILTERS, views });
  });
  router.on('GET /pools/:pool/members/:id', (call, poolId, id) => ({
    status: 200,
    body: { member: locate(call, poolId, id)[2] },
  }));

  router.on('POST /pools/:pool/members', (call, poolId) => {
    const fields = parseBody(call.body, 'member', memberPost);
    const [loadBalancer, pool] = locatePool(call, poolId);
    state.requireMutable(loadBalancer, pool);
    state.ovn.checkMembers(loadBalancer, pool, [fields]);
    const created = addMembers(state, pool, [fields]);
    state.begin(loadBalancer, { pool, created });
    return { status: 201, body: { member: created[0] } };
  });

  router.on('PUT /pools/:pool/members', (call, poolId) => {
    replaceMembers(state, call, ...locatePool(call, poolId));
    return { status: 202 };
  });

  router.on('PUT /pools/:pool/members/:id', (call, poolId, id) => {
    const changes = parseChanges(call.body, 'member', memberSettings);
    const [loadBalancer, pool, member] = locate(call, poolId, id);
    state.requireMutable(loadBalancer, pool);
    state.begin(loadBalancer, { pool, updated: [Object.assign(member, changes)] });
    return { status: 200, body: { member } };
  });

  router.on('DELETE /pools/:pool/members/:id', (call, poolId, id) => {
    const [loadBalancer, pool, member] = locate(call, poolId, id);
    state.requireMutable(loadBalancer, pool);
    state.begin(loadBalancer, { pool, deleted: [member] });
    return { status: 204 };
  });
}

/** Adds all of them or none. */
export function addMembers(state: OctaviaState, pool: Pool, wanted: NewMember[]): Member[] {
  for (const { address, subnet_id } of wanted) {
    if (address === RESERVED_ADDRESS) throw invalidOption(address, 'member address');
    if (subnet_id && !state.networking.subnets.find(pool.project_id, subnet_id)) throw notFound('Subnet', subnet_id);
  }
  const others = [...state.loadBalancers.values()].flatMap(({ pools }) => pools.flatMap(({ members }) => members));
  if (wanted.length > 0 && others.length + wanted.length > state.memberQuota)
    throw octaviaError(403, 'Quota has been met for resources: Member');
  const repeated = firstDuplicate([...pool.members, ...wanted].map(endpointOf));
  if (repeated) throw octaviaError(409, `Another member on this pool is already using ${repeated}`);
  const operating_status = pool.monitor ? 'OFFLINE' : 'NO_MONITOR';
  const members = wanted.map((fields) => ({ ...fields, ...state.newEntity(pool.project_id), operating_status }));
  pool.members.push(...members);
  return members;
}

/** Members are matched by address and port, and keep their IDs. */
function replaceMembers(state: OctaviaState, call: Call, loadBalancer: LoadBalancer, pool: Pool): void {
  const wanted = parseBody(call.body, 'members', z.array(memberPost));
  const sent = (call.body as { members: object[] }).members;
  state.requireMutable(loadBalancer, pool);
  if (wanted.length === 0 && pool.members.length === 0) return;
  state.ovn.checkMembers(loadBalancer, pool, wanted);

  const existing = new Map(pool.members.map((member) => [endpointOf(member), member]));
  const created = addMembers(
    state,
    pool,
    wanted.filter((fields) => !existing.has(endpointOf(fields))),
  );
  const updated = wanted.flatMap((fields, i) => {
    const member = existing.get(endpointOf(fields));
    const unsent = KEPT_UNLESS_SENT.filter((name) => !(name in sent[i]!));
    return member ? [Object.assign(member, omit(fields, [...unsent, 'project_id']))] : [];
  });
  const additive = sameText(call.url.searchParams.get('additive_only'), 'true');
  const kept = new Set<Member>(updated);
  const deleted = additive ? [] : [...existing.values()].filter((member) => !kept.has(member));
  state.begin(loadBalancer, { pool, created, updated, deleted });
}
