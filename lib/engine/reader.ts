import type { Reader } from '../model/controller.js';
import type { KubernetesObject, ResourceKind } from '../model/objects.js';
import type { ReconcileContext } from './context.js';

export function readerOf(context: ReconcileContext): Reader {
  const { cluster, clock, pins, view, stateStore, isOffline, apiServerBackAt } = context;
  const { cloud, settings, configDigest, kubernetes } = cluster;
  return {
    clock,
    cloud,
    settings,
    configDigest,
    isOffline,
    apiServerBackAt,
    clusterUid: pins.clusterUid,
    api: {
      getLease: (lease) => kubernetes.getLease(lease),
      list: (kind) => kubernetes.list(kind),
      probe: (target) => kubernetes.probe(target),
      leadsTo: (ip) => kubernetes.leadsTo(ip),
    },
    isEnabled: (name) => context.enabled.some((definition) => definition.name === name),
    list: (kind) => view.list(kind),
    listUncached: (kind) => view.listUncached(kind),
    get: <Item extends KubernetesObject>({ kind }: ResourceKind<Item>, uid: string) =>
      view.get({ kind, uid }) as Item | undefined,
    instances: (queries) => context.instances.read(queries),
    power: (queries) => context.power.read(queries),
    isPinned: () => pins.isPinned,
    async scope() {
      const { description } = await pins.readScope();
      return { description, pin: pins.mismatch ? 'other' : pins.isPinned ? 'same' : 'none' };
    },
    owners: (...controllers) => context.ownedResources.owners(controllers),
    async notesOf(workQueue, controller) {
      const records = [...(await stateStore.objects(workQueue).all())];
      return records.flatMap(([id, { ref, notes = {} }]) => (id.startsWith(`${controller}/`) ? [{ ref, notes }] : []));
    },
    records<Value>(prefix: string) {
      const records = stateStore.records<Value>(prefix);
      return { get: (id) => records.get(id), all: () => records.all() };
    },
    log: (type, message) => context.report({ type, cluster: cluster.name, message }),
  };
}
