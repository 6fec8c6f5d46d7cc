import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../model/clock.js';
import { capabilityOf, type Controller, type Reader, type WatchedObject } from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import { failedAs, messageOf, RequestError, wasRefused } from '../../model/errors.js';
import { instanceQueryFor, type ObjectRef } from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import type { Plan, StateWrite } from '../../model/plan.js';
import type { FailoverSettings } from './definition.js';
import { CONTROL_PLANE_NODES, type Member, membersAmong } from './members.js';
import { KEYS, type Memory, type Resumed, type Roster, toResume } from './memory.js';
import { nodesBehind } from './node-addresses.js';
import {
  FAILOVER_FAILED,
  holderAmong,
  isWell,
  type MemberState,
  type MoveOperation,
  type ObservedFailover,
  placeOf,
} from './observed.js';
import { planFailover } from './plan.js';
import { readMembers, type Sources } from './readings.js';

/** A process that was frozen must not act on what it saw before. */
const PLAN_LASTS_MS = 15 * SECOND;

/** Keeps the API server's address on a control-plane Node that works. Its one object is that address. */
export class FailoverController implements Controller<ObservedFailover, MoveOperation> {
  readonly component = 'api-failover-controller';
  readonly failureReason = FAILOVER_FAILED;
  readonly batchSize = { min: 1, max: 1 };
  readonly plan: (observed: ObservedFailover) => Plan<MoveOperation> = planFailover;
  readonly #reader: Reader;
  readonly #sources: Sources;
  readonly #ref: ObjectRef;
  /** By instance. */
  readonly #refusals = new Map<string, string>();
  #members: Member[] = [];
  #holder: Member | undefined;
  #holdersPort: string | undefined;
  #observedAt = -Infinity;

  constructor(reader: Reader, settings: FailoverSettings) {
    const addresses = capabilityOf(reader, 'publicAddresses');
    this.#reader = reader;
    this.#sources = { api: reader.api, power: (queries) => reader.power(queries), addresses, settings };
    this.#ref = { kind: 'Address', name: settings.apiAddress, uid: digest([reader.clusterUid, settings.apiAddress]) };
  }

  async list(): Promise<{ objects: WatchedObject[]; save?: StateWrite[] }> {
    const [reader, { addresses, settings }, of] = [this.#reader, this.#sources, this.#ref.uid];
    if (reader.isOffline) {
      const roster = await reader.records<Roster>(KEYS.members).get();
      this.#members = roster?.of === of ? roster.members : [];
      return { objects: [this.object()] };
    }
    this.#members = membersAmong(await reader.list(CONTROL_PLANE_NODES), settings.apiAddress, addresses);
    const roster: Roster = { of, members: this.#members };
    return { objects: [this.object()], save: [{ records: [[KEYS.members, roster]], isUsedOffline: true }] };
  }

  object(): WatchedObject {
    const { settings } = this.#sources;
    return {
      ref: this.#ref,
      fingerprint: digest([settings, this.#members]),
      reread: 'always',
      isUrgent: true,
      retryWithinMs: settings.apiProbeIntervalMs,
    };
  }

  eventsGoTo(): ObjectRef | undefined {
    const member = this.#members.find(({ instance }) => instance === this.#holder?.instance) ?? this.#members[0];
    return member && { kind: 'Node', name: member.nodeName, uid: member.uid };
  }

  async observe(): Promise<ObservedFailover> {
    const [reader, { settings }, members] = [this.#reader, this.#sources, this.#members];
    const { clock, isOffline } = reader;
    const remembered = await this.#recall();
    const { memory } = remembered;
    this.#holdersPort = memory.attachedTo;
    const { address, attachedTo } = await this.#readAddress();
    const holder = (this.#holder = holderAmong({ address, members, memory }));
    const startedAt = clock.now();
    const isInOurCare = holder !== undefined || address.state === 'free' || address.state === 'other';
    const states = isInOurCare ? await this.#readStates(holder, memory.holder) : [];
    const isSilent = states.some(({ member, probe }) => member === holder && probe?.state === 'silent');
    const answersThroughAddress = isSilent && !isOffline && (await reader.api.leadsTo(settings.apiAddress));
    const outdatedNodes = holder && !isOffline ? await this.#readOutdatedNodes(holder, memory) : [];
    const now = (this.#observedAt = clock.now());
    const seen = {
      address,
      attachedTo,
      members,
      states,
      answersThroughAddress,
      outdatedNodes,
      isOffline,
      startedAt,
      now,
    };
    return { owner: this.#ref, settings, ...remembered, ...seen };
  }

  /**
   * EC2 has no precondition for a move, and displaces what the target has, so both are read once more. The permit is
   * older than these reads, and so bounds how old they can be when the request leaves.
   */
  async apply({ from, to }: MoveOperation, permit: Permit): Promise<undefined> {
    const { addresses, settings } = this.#sources;
    const isFresh = this.#reader.clock.now() - this.#observedAt < PLAN_LASTS_MS;
    const [address, [slot]] = await Promise.all([addresses.find(settings.apiAddress), addresses.slots([to])]);
    if (slot?.state === 'unknown') throw slot.error;
    const isAsPlanned = address !== undefined && isDeepStrictEqual(placeOf(address, this.#holdersPort), from);
    if (!isFresh || !isAsPlanned || slot?.state !== 'free' || slot.replaces !== undefined)
      throw new RequestError('The address or its target changed just before the move.', { kind: 'conflict' });
    try {
      await addresses.attach(address, slot, permit);
      return undefined;
    } catch (error) {
      if (!wasRefused(error) || !failedAs(error, 'rejected', 'not-found')) throw error;
      // Such as a port that no router joins to the external network. The next round tries the next member.
      this.#refusals.set(to.instance, messageOf(error).replace(/\.$/, ''));
      throw new RequestError(messageOf(error), { kind: 'conflict' });
    }
  }

  async #recall(): Promise<{ memory: Memory; resumed?: Resumed }> {
    const of = this.#ref.uid;
    const memory = await this.#reader.records<Memory>(KEYS.memory).get();
    if (memory?.of !== of) return { memory: { of, requests: [], moves: [] } };
    return { memory, resumed: toResume(memory) && (await this.#reader.records<Resumed>(KEYS.resumed).get()) };
  }

  async #readAddress(): Promise<Pick<ObservedFailover, 'address' | 'attachedTo'>> {
    const { addresses, settings } = this.#sources;
    try {
      const found = await addresses.find(settings.apiAddress);
      return {
        address: found ? placeOf(found, this.#holdersPort) : { state: 'missing' },
        attachedTo: found?.attachedTo,
      };
    } catch (error) {
      return { address: { state: 'unknown', error } };
    }
  }

  async #readStates(holder: Member | undefined, former: Member | undefined): Promise<MemberState[]> {
    const first = holder ?? former;
    if (!first) return [];
    const own = await readMembers(this.#sources, [first], first.instance);
    if (own.every(isWell) && (former ?? first).instance === first.instance) return own;
    const isListed = this.#members.some(({ instance }) => instance === former?.instance);
    const all = former && !isListed ? [...this.#members, { ...former, isLeaving: true as const }] : this.#members;
    const others = await readMembers(
      this.#sources,
      all.filter(({ instance }) => instance !== first.instance),
    );
    return [...own, ...others.map((each) => ({ ...each, refusal: this.#refusals.get(each.member.instance) }))];
  }

  async #readOutdatedNodes(holder: Member, memory: Memory): Promise<ObservedFailover['outdatedNodes']> {
    const reader = this.#reader;
    const all = await reader.list(CONTROL_PLANE_NODES);
    const nodes = nodesBehind(all, this.#sources.settings.apiAddress, holder, memory, reader.clock.now());
    const statuses = nodes.length > 0 ? await reader.instances(nodes.map(instanceQueryFor)) : [];
    return nodes.flatMap((node, index) =>
      statuses[index] ? [{ node, reading: statuses[index].reading, holds: node.metadata.uid === holder.uid }] : [],
    );
  }
}
