import {
  capabilityOf,
  type Controller,
  type ObjectState,
  type Owners,
  type Reader,
  type WatchedObject,
} from '../../model/controller.js';
import { digest } from '../../model/digest.js';
import {
  instanceQueryFor,
  isIgnored,
  isReady,
  type Node,
  NODE_IP_ANNOTATION,
  NODES,
  type ObjectRef,
} from '../../model/objects.js';
import type { Permit } from '../../model/permit.js';
import type { Plan, StateWrite } from '../../model/plan.js';
import type { PowerQuery } from '../../model/power.js';
import { apiAddressOf, type PublicAddresses } from '../../model/public-addresses.js';
import { hasTaint, presentAndGoneNodes } from '../shared/nodes.js';
import { AWAITING_TAINT } from './definition.js';
import { freeFor, heldBy, needsAddress } from './holdings.js';
import { isInitialized, type ObservedPools, placed, type PlacedNode, poolOf, type Survey } from './observed.js';
import { planPools } from './plan.js';
import { externalIpsOf, type Operation } from './steps.js';
import { POOL_FAILED } from './supply.js';

/** Gives the Nodes of each pool its addresses, and takes them back. */
export class AddressPoolController implements Controller<ObservedPools, Operation> {
  readonly component = 'address-pools-controller';
  readonly failureReason = POOL_FAILED;
  /** One listing serves them all, and Nodes that are planned together do not choose the same address. */
  readonly batchSize = { min: 200, max: 1000, inResync: 1000 };
  readonly plan: (observed: ObservedPools) => Plan<Operation> = planPools;
  readonly #reader: Reader;
  readonly #owners: Owners;
  readonly #addresses: PublicAddresses;
  /** Changes when a Node joins or leaves a pool or stops being Ready, any of which may free an address. */
  #membership = '';

  constructor(reader: Reader, owners: Owners) {
    this.#reader = reader;
    this.#owners = owners;
    this.#addresses = capabilityOf(reader, 'publicAddresses');
  }

  async list(): Promise<{ objects: WatchedObject[]; save: StateWrite[] }> {
    const reader = this.#reader;
    const members = (await reader.list(NODES)).filter(poolOf);
    this.#membership = digest(
      members.map((node) => `${node.metadata.uid} ${poolOf(node)} ${isReady(node)}`).toSorted(),
    );
    const save = this.#owners.all().flatMap(({ owner, ignored = false }) => {
      const node = reader.get(NODES, owner.uid);
      return node && isIgnored(node) !== ignored ? [{ owner, ignored: !ignored }] : [];
    });
    return {
      objects: (await presentAndGoneNodes(reader, this.#owners)).flatMap((ref) => this.object(ref) ?? []),
      save,
    };
  }

  object(ref: ObjectRef): WatchedObject | undefined {
    const node = this.#reader.get(NODES, ref.uid);
    const pool = node && poolOf(node);
    if (!node || pool === undefined) {
      const fingerprint = digest([node ? 'left' : 'gone', node?.metadata.annotations?.[NODE_IP_ANNOTATION]]);
      return this.#owners.get(ref.uid) && { ref, fingerprint, reread: 'always', isUrgent: true };
    }
    const shown = externalIpsOf(node);
    const basis = [pool, node.spec.providerID, isInitialized(node), node.metadata.annotations?.[NODE_IP_ANNOTATION]];
    const awaits = hasTaint(node, AWAITING_TAINT);
    const hasAddress = this.#owners.get(ref.uid) !== undefined && shown.length > 0;
    return {
      ref,
      fingerprint: digest([basis, shown, awaits, isReady(node), hasAddress || this.#membership]),
      basis: () => digest([basis, isReady(node)]),
      reread: 'on-change',
      isUrgent: isInitialized(node) && !hasAddress,
    };
  }

  async observe(targets: ObjectState[]): Promise<ObservedPools> {
    const reader = this.#reader;
    const survey = await this.#survey(targets);
    const needy = targets
      .flatMap(({ ref }) => placed(survey, ref.uid) ?? [])
      .filter((each) => poolOf(each.node) !== undefined && needsAddress(each, survey));
    const machines = needy.map(({ node }) => ({ ...queryFor(node), ips: internalIpsOf(node) }));
    const slots = byUid(needy, needy.length > 0 ? await this.#addresses.slots(machines) : []);
    const power = byUid(needy, await reader.power(machines));
    const able = needy.filter(({ node: { metadata } }) => {
      return slots.get(metadata.uid)?.state === 'free' && power.get(metadata.uid)?.state === 'on';
    });
    const holders = holdersWhereShort(able, survey);
    const ofHolders = byUid(holders, await reader.power(holders.map(({ node }) => queryFor(node))));
    return {
      ...survey,
      slots,
      power: new Map([...power, ...ofHolders]),
      advice: this.#addresses.advice,
      withFailover: reader.isEnabled('api-failover'),
    };
  }

  async apply(operation: Operation, permit: Permit): Promise<undefined> {
    if (operation.verb === 'attach') await this.#addresses.attach(operation.address, operation.slot, permit);
    else await this.#addresses[operation.verb]?.(operation.address, permit);
  }

  async #survey(targets: ObjectState[]): Promise<Survey> {
    const reader = this.#reader;
    const pooled = await this.#addresses.pooled();
    return {
      targets,
      nodes: (await reader.list(NODES)).map((node) => ({
        node,
        instance: this.#addresses.instanceOf(node.spec.providerID ?? ''),
      })),
      addresses: pooled
        .filter(({ ip }) => ip !== apiAddressOf(reader.settings))
        .toSorted((left, right) => (left.ip < right.ip ? -1 : 1)),
      owners: this.#owners.all(),
      now: reader.clock.now(),
    };
  }
}

/** The holders in each pool whose free addresses may not be enough for those who wait. */
function holdersWhereShort(waiting: PlacedNode[], survey: Survey): PlacedNode[] {
  const short = new Set(
    waiting.flatMap((each) => {
      const rivals = waiting.filter(({ node }) => poolOf(node) === poolOf(each.node));
      return freeFor(each, survey).filter(({ zone }) => !zone).length < rivals.length ? [poolOf(each.node)] : [];
    }),
  );
  return survey.nodes.filter((each) => short.has(poolOf(each.node)) && heldBy(each, survey).length > 0);
}

function queryFor(node: Node): PowerQuery {
  return { ...instanceQueryFor(node), providerId: node.spec.providerID ?? '' };
}

function internalIpsOf(node: Node): string[] {
  return node.status?.addresses?.flatMap(({ type, address }) => (type === 'InternalIP' ? [address] : [])) ?? [];
}

function byUid<Value>(nodes: PlacedNode[], values: Value[]): Map<string, Value> {
  return new Map(nodes.flatMap(({ node }, index) => (values[index] ? [[node.metadata.uid, values[index]]] : [])));
}
