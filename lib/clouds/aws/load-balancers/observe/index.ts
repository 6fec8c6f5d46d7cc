import type * as elb from '@aws-sdk/client-elastic-load-balancing';
import type * as elbv2 from '@aws-sdk/client-elastic-load-balancing-v2';
import { type Clock, MINUTE } from '../../../../model/clock.js';
import type { LoadBalancerRequest, ServiceTarget } from '../../../../model/cloud.js';
import { RequestError } from '../../../../model/errors.js';
import { ingressOf } from '../../../../model/objects.js';
import { PREFIX } from '../../annotations.js';
import type { Config } from '../../config.js';
import { type Machines, outageOf, readMachines } from '../../machines.js';
import { BRIEFLY_MS, type Layout, type Network } from '../../network.js';
import { instancesOf, type ProviderId } from '../../provider-id.js';
import { Recent } from '../../recent.js';
import type { Session } from '../../session.js';
import type { Tags } from '../../tags.js';
import { BackendInstances } from '../plan/backend-instances.js';
import { loadBalancerName, namePrefix, OLD_TARGET_GROUP_PREFIX } from '../plan/names.js';
import { type OwnerIdentity, isRecorded, ownsSecurityGroup, ownsTargetGroup } from '../plan/ownership.js';
import type { PartialRead } from '../plan/partial-read.js';
import { type Found, KINDS, partsOf, type SecurityGroup } from '../plan/resources.js';
import { Inventory, type Lists } from './inventory.js';
import { Neighbours, type RuleHandovers } from './neighbours.js';
import { readPartially } from './partial-read.js';
import { isOnRecord, readRecorded } from './recorded.js';

/** For this long, something that we created may read as missing. */
const VISIBLE_WITHIN_MS = MINUTE;

export type Reading = (Found & { isIncomplete: boolean }) | { partialRead: PartialRead } | { error: unknown };

export interface Observed extends Lists {
  layout: Layout;
  machines: Machines;
  /** Which rules of the leaving Services pass to another load balancer that needs them. */
  handovers: RuleHandovers;
  /** One per target. */
  readings: (Reading | undefined)[];
}

/** What may be one Service's, before tags have been read. */
interface Candidates {
  target: ServiceTarget & OwnerIdentity;
  network?: elbv2.LoadBalancer;
  classic?: elb.LoadBalancerDescription;
  targetGroups: elbv2.TargetGroup[];
  securityGroups: SecurityGroup[];
}

export class Observer {
  readonly #session: Session;
  readonly #inventory: Inventory;
  readonly #network: Network;
  readonly #config: Config;
  readonly #clock: Clock;
  readonly #machines: Recent<Machines>;
  /** When each new resource was seen. If it is missing after that, it is gone, not late. */
  readonly #seen = new Map<string, number>();

  constructor(session: Session, network: Network, config: Config, clock: Clock) {
    this.#session = session;
    this.#inventory = new Inventory(session);
    this.#network = network;
    this.#config = config;
    this.#clock = clock;
    this.#machines = new Recent(clock, BRIEFLY_MS);
  }

  forgetMachines(): void {
    this.#machines.forget();
  }

  observe(request: LoadBalancerRequest): Promise<Observed> {
    return this.#observe(request, this.#inventory.lists(this.#network));
  }

  /** Without listing the account, so it knows nothing of other load balancers. Undefined where that will not do. */
  async observeRecorded(request: LoadBalancerRequest): Promise<Observed | undefined> {
    const { targets } = request;
    if (
      targets.length === 0 ||
      !targets.every((target) => target.crowdedResync === 'light' && isOnRecord(target, this.#config))
    )
      return undefined;
    const lists = await readRecorded(targets, this.#inventory, this.#network);
    return lists && this.#observe(request, lists);
  }

  async #observe(request: LoadBalancerRequest, listing: Lists | Promise<Lists>): Promise<Observed> {
    const { targets, services, backends, clusterUid } = request;
    const inventory = this.#inventory;
    const instances = instancesOf(backends);
    const [lists, layout, machines] = await Promise.all([
      listing,
      this.#network.layout(),
      this.#machines.get(instances.map(({ id }) => id).join(), () => this.#readMachines(instances)),
    ]);
    const config = this.#config;
    const backendInstances = new BackendInstances(backends, machines, lists.securityGroups, config);
    const partialReads = await Promise.all(
      targets.map((target) =>
        readPartially(target, lists, { backendInstances, config, inventory, layout }).then(
          (found) => found && { partialRead: found },
          (error: unknown) => ({ error }),
        ),
      ),
    );
    const rest = targets
      .filter((_, index) => !partialReads[index])
      .map((target) => ({ ...target, clusterUid, config }));
    const whole = await this.#readWhole(rest, lists);
    const readings = partialReads.map((reading) => reading ?? whole.shift());
    const leaving = new Set(targets.flatMap(({ service, wanted }) => (wanted ? [] : [loadBalancerName(service)])));
    const handovers = await new Neighbours(this.#session, this.#network).handovers(leaving, services, lists);
    return { ...lists, layout, machines, handovers, readings };
  }

  /** Fails only if none of the instances can be read. */
  async #readMachines(instances: ProviderId[]): Promise<Machines> {
    const machines = await readMachines(this.#session, instances);
    const outages = instances.flatMap(({ id }) => outageOf(machines, id) ?? []);
    if (outages[0] && outages.length === instances.length) throw outages[0];
    return machines;
  }

  async #readWhole(targets: Candidates['target'][], lists: Lists): Promise<Reading[]> {
    const inventory = this.#inventory;
    const all = await Promise.all(targets.map((target) => this.#candidates(target, lists)));
    const arns = all.flatMap((each) => [
      each.network?.LoadBalancerArn,
      ...each.targetGroups.map((group) => group.TargetGroupArn),
    ]);
    const tagLists = await Promise.all([
      inventory.tags(
        'elbv2',
        arns.filter((arn) => arn !== undefined),
      ),
      inventory.tags(
        'elb',
        all.flatMap(({ classic }) => classic?.LoadBalancerName ?? []),
      ),
    ]);
    const tags = new Map(tagLists.flatMap((list) => [...list]));
    return Promise.all(all.map((each) => this.#read(each, tags).catch((error: unknown) => ({ error }))));
  }

  /** An omission from a list proves nothing, so whatever should exist is also asked for by name or ID, and added. */
  async #candidates(target: Candidates['target'], lists: Lists): Promise<Candidates> {
    const { service, owned, wanted } = target;
    const inventory = this.#inventory;
    const name = loadBalancerName(service);
    const held = (kind: string): string[] =>
      Object.values(owned).flatMap((entry) => (entry.kind === kind && entry.id ? [entry.id] : []));
    let network = lists.networkBalancers.find(({ LoadBalancerName }) => LoadBalancerName === name);
    let classic = lists.classicBalancers.find(({ LoadBalancerName }) => LoadBalancerName === name);
    if (!network && !classic && (!wanted || ingressOf(service).length + Object.keys(owned).length > 0)) {
      [[network], [classic]] = await Promise.all([
        inventory.networkBalancers({ Names: [name] }),
        inventory.classicBalancers({ LoadBalancerNames: [name] }),
      ]);
      if (network) lists.networkBalancers.push(network);
      if (classic) lists.classicBalancers.push(classic);
    }
    const prefix = namePrefix(service);
    // A target group can go on naming its load balancer for a while after that is deleted.
    const existing = new Set(lists.networkBalancers.map(({ LoadBalancerArn }) => LoadBalancerArn));
    const current = (groups: elbv2.TargetGroup[]): elbv2.TargetGroup[] =>
      groups.map((group) => ({
        ...group,
        LoadBalancerArns: group.LoadBalancerArns?.filter((arn) => existing.has(arn)),
      }));
    const targetGroups = current(lists.targetGroups).filter(
      ({ TargetGroupArn, TargetGroupName = '', LoadBalancerArns = [] }) =>
        isRecorded(TargetGroupArn, target) ||
        (LoadBalancerArns.length > 0
          ? LoadBalancerArns.includes(network?.LoadBalancerArn ?? '')
          : TargetGroupName.startsWith(prefix) || TargetGroupName.startsWith(OLD_TARGET_GROUP_PREFIX)),
    );
    for (const arn of held(KINDS.targetGroup)) {
      if (!targetGroups.some(({ TargetGroupArn }) => TargetGroupArn === arn))
        targetGroups.push(...current(await inventory.targetGroups({ TargetGroupArns: [arn] })));
    }
    const securityGroups = lists.securityGroups.filter((group) => ownsSecurityGroup(group, target));
    for (const id of held(KINDS.securityGroup)) {
      if (!lists.securityGroups.some((group) => group.id === id))
        securityGroups.push(...(await inventory.securityGroups({ GroupIds: [id] })));
    }
    lists.securityGroups.push(...securityGroups.filter((group) => !lists.securityGroups.includes(group)));
    return { target, network, classic, targetGroups, securityGroups };
  }

  async #read(candidates: Candidates, tags: Map<string | undefined, Tags>): Promise<Reading> {
    const { target, securityGroups } = candidates;
    const inventory = this.#inventory;
    const tagsOf = (id: string | undefined): Tags => {
      const found = tags.get(id);
      if (found) return found;
      const message = 'AWS lists a part of its load balancer that it cannot describe yet.';
      throw new RequestError(message, { kind: 'transient', retryAt: this.#clock.now() + BRIEFLY_MS });
    };
    const arn = candidates.network?.LoadBalancerArn;
    const annotations = target.service.metadata.annotations ?? {};
    const needs = {
      targets: target.wanted,
      attributes: target.wanted && `${PREFIX}target-group-attributes` in annotations,
    };
    const ours = candidates.targetGroups.filter((group) =>
      ownsTargetGroup(group, tagsOf(group.TargetGroupArn), arn, target),
    );
    const networkTags = candidates.network && tagsOf(arn);
    const classicTags = candidates.classic && tagsOf(candidates.classic.LoadBalancerName);
    const [network, classic, targetGroups] = await Promise.all([
      candidates.network && inventory.networkBalancer(candidates.network, networkTags ?? {}),
      candidates.classic && inventory.classicBalancer(candidates.classic, classicTags ?? {}),
      Promise.all(ours.map((group) => inventory.targetGroup(group, tagsOf(group.TargetGroupArn), needs))),
    ]);
    const found = { network, classic, targetGroups, securityGroups };
    return { ...found, isIncomplete: this.#awaitsSomething(target, found) };
  }

  #awaitsSomething({ owned }: ServiceTarget, found: Found): boolean {
    const now = this.#clock.now();
    for (const [id, at] of this.#seen) if (now - at > VISIBLE_WITHIN_MS) this.#seen.delete(id);
    const visible = new Set(partsOf(found).map(({ id }) => id));
    let isAwaited = false;
    for (const { id, origin, at } of Object.values(owned)) {
      if (id === undefined || origin !== 'created' || now - at > VISIBLE_WITHIN_MS) continue;
      if (visible.has(id)) this.#seen.set(id, now);
      isAwaited ||= (this.#seen.get(id) ?? 0) < at;
    }
    return isAwaited;
  }
}
