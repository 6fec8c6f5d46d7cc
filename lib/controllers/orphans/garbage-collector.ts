import type { LoadBalancerRequest, RouteRequest, ServiceOutcome } from '../../model/cloud.js';
import type { ObjectState, Reader } from '../../model/controller.js';
import { type ObjectRef, type PlannedService, uidStem } from '../../model/objects.js';
import type { Condition, CloudChange, Outcome } from '../../model/plan.js';
import { asBackend, asRouted, takesTraffic } from '../shared/backends.js';
import type { LiveObjects } from './discovery.js';
import { type DeletionAllowList, isOnAllowList, notListed } from '../../model/limits.js';
import type { Permit } from '../../model/permit.js';
import { apiAddressOf } from '../../model/public-addresses.js';

/** A write, with the part of the cloud that makes it. */
export interface Routed {
  through: 'loadBalancers' | 'routes';
  operation: unknown;
}

export interface ObservedOwners {
  services?: { request: LoadBalancerRequest; observed: unknown };
  routes?: { request: RouteRequest; observed: unknown };
  /** Owners whose kind of resource the configuration has turned off. */
  stranded: ObjectRef[];
  /** Owners made up from a name while their Service was missing. It is there now, and they would lead to its resources. */
  aliases: ObjectRef[];
  /** The Services that exist. One that is gone lacks the spec and status that a planner's own claims rest on. */
  existing: Set<string>;
}

/** The IDs of the discovered resources that may be deleted, and of those that are known to stay. */
export interface Approval {
  approved: ReadonlySet<string>;
  spared: ReadonlySet<string>;
}

export interface CollectionPlan {
  changes: CloudChange<Routed>[];
  allowList: DeletionAllowList;
  /** `isOver` once nothing that may go is left. */
  outcomes: (Outcome & Pick<ServiceOutcome, 'ingress'> & { isOver: boolean })[];
}

const TURNED_OFF: Condition = {
  state: 'held',
  reason: 'TurnedOff',
  message: 'The cloud configuration has turned off what would remove its resources. Turn that on again.',
};

/** The clouds' own plans toward nothing, for owners that may no longer exist. */
export class GarbageCollector {
  readonly #reader: Reader;

  constructor(reader: Reader) {
    this.#reader = reader;
  }

  async observe(states: ObjectState[], { services, nodes }: LiveObjects): Promise<ObservedOwners> {
    const {
      clusterUid,
      settings,
      cloud: { loadBalancers, routes },
    } = this.#reader;
    const existing = new Set(services.map(({ metadata }) => metadata.uid));
    const stems = new Set([...existing].map(uidStem));
    const isAlias = ({ uid }: ObjectRef): boolean => !existing.has(uid) && stems.has(uidStem(uid));
    const ofKind = (kind: ObjectRef['kind']): ObjectState[] =>
      states.filter(({ ref }) => ref.kind === kind && !isAlias(ref));
    const observedOwners: ObservedOwners = {
      existing,
      aliases: states.map(({ ref }) => ref).filter(isAlias),
      stranded: states.map(({ ref }) => ref).filter(({ kind }) => !(kind === 'Node' ? routes : loadBalancers)),
    };
    if (loadBalancers && ofKind('Service').length > 0) {
      const targets = ofKind('Service').map(({ ref, owned, notes }) => {
        const service = services.find(({ metadata }) => metadata.uid === ref.uid) ?? goneService(ref);
        return { service, owned, notes, wanted: false };
      });
      const request = {
        clusterUid,
        apiAddress: apiAddressOf(settings),
        targets,
        services,
        backends: nodes.filter(takesTraffic).map(asBackend),
        nodes: nodes.map(asBackend),
      };
      observedOwners.services = { request, observed: await loadBalancers.observe(request) };
    }
    if (routes && ofKind('Node').length > 0) {
      const targets = ofKind('Node').map(({ ref, owned }) => ({ owner: ref, owned }));
      const request = { clusterUid, clusterCidrs: settings.clusterCidrs, targets, nodes: nodes.map(asRouted) };
      observedOwners.routes = { request, observed: await routes.observe(request) };
    }
    return observedOwners;
  }

  /** An owner keeps every entry until the end, so that an interrupted removal is taken up again. */
  plan(observedOwners: ObservedOwners, { approved, spared }: Approval, reason: string): CollectionPlan {
    const { loadBalancers, routes, discovery } = this.#reader.cloud;
    const ofServices =
      observedOwners.services && loadBalancers?.plan(observedOwners.services.request, observedOwners.services.observed);
    const ofRoutes =
      observedOwners.routes && routes?.plan(observedOwners.routes.request, observedOwners.routes.observed);
    const routed = (through: Routed['through'], changes: CloudChange[] = []): CloudChange<Routed>[] =>
      changes.map((change) => ({
        ...change,
        reason,
        effects: ['removes'],
        event: undefined,
        operation: { through, operation: change.operation },
      }));
    const planned = [...routed('loadBalancers', ofServices?.changes), ...routed('routes', ofRoutes?.changes)];
    const allowList = { kinds: discovery.kinds, ids: approved };
    const isAllowed = (change: CloudChange): boolean => isOnAllowList(allowList, change);

    const verdicts: ServiceOutcome[] = [
      ...(ofServices?.outcomes ?? []),
      ...(ofRoutes?.outcomes.map((outcome) => ({ ...outcome, released: !outcome.condition })) ?? []),
      ...observedOwners.aliases.map((owner) => ({ owner, released: true })),
      ...observedOwners.stranded.map((owner) => ({ owner, condition: TURNED_OFF })),
    ];
    const outcomes = verdicts.map(({ owner, condition, follows, notes, claims, ingress, released }) => {
      const own = planned.filter(({ owners }) => owners.some(({ uid }) => uid === owner.uid));
      const unlisted = own.find((change) => !isAllowed(change) && !spared.has(change.resource.id ?? ''));
      const onlySparedAreLeft = own.length > 0 && !own.some(isAllowed) && !unlisted;
      const isOver = !condition && ((released === true && own.length === 0) || onlySparedAreLeft);
      return {
        owner,
        follows,
        notes,
        claims: isOver ? [] : claims?.filter(({ id }) => approved.has(id) || observedOwners.existing.has(owner.uid)),
        ingress,
        isOver,
        condition: condition ?? (unlisted && notListed(unlisted)),
      };
    });
    return { changes: planned.filter(isAllowed), outcomes, allowList };
  }

  apply({ through, operation }: Routed, permit: Permit): Promise<string | undefined> {
    const part = this.#reader.cloud[through];
    if (!part) throw new Error(`A write was planned for ${through}, which the cloud does not have`);
    return part.apply(operation, permit);
  }
}

/** All that is known of it. */
function goneService({ namespace, name, uid }: ObjectRef): PlannedService {
  return { metadata: { namespace, name, uid }, spec: {} };
}
