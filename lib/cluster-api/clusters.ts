import * as z from 'zod/mini';
import { CORE_GROUP, INFRASTRUCTURE_GROUP, type Management } from './management.js';
import { Meta, parsed, text } from './objects.js';

const PAUSED = `${CORE_GROUP}/paused`;
const DELETED_FOR_MOVE = `clusterctl.${CORE_GROUP}/delete-for-move`;
const PROVIDERS = { AWSCluster: 'aws', AzureCluster: 'azure', OpenStackCluster: 'openstack' } as const;
const MANAGED_KIND = /^(AWSManaged|AzureManaged|AzureASOManaged|ROSA)/;

export type Provider = (typeof PROVIDERS)[keyof typeof PROVIDERS];

/** v1beta2 has `apiGroup`, and v1beta1 has `apiVersion`. A namespace in it is never followed. */
const Reference = z.nullish(z.object({ apiGroup: text, apiVersion: text, kind: text, name: text }));

const Cluster = z.object({
  metadata: Meta,
  spec: z.nullish(
    z.object({
      paused: z.nullish(z.boolean()),
      infrastructureRef: Reference,
      controlPlaneRef: Reference,
      clusterNetwork: z.nullish(
        z.object({ pods: z.nullish(z.object({ cidrBlocks: z.nullish(z.array(z.string())) })) }),
      ),
    }),
  ),
  status: z.nullish(
    z.object({
      initialization: z.nullish(z.object({ controlPlaneInitialized: z.nullish(z.boolean()) })),
      conditions: z.nullish(z.array(z.object({ type: text, status: text }))),
    }),
  ),
});
type Cluster = z.infer<typeof Cluster>;

/** Why a Cluster is not imported now. */
export interface Hold {
  reason: 'paused' | 'moving' | 'deleting' | 'not-initialized' | 'managed' | 'other-provider';
  message: string;
}

export interface ApiCluster {
  namespace: string;
  name: string;
  /** Missing if Outrigger cannot serve it. */
  provider?: Provider;
  infrastructureName: string;
  podCidrs: string[];
  hold?: Hold;
  /** Why the Cluster cannot be read. */
  damage?: unknown;
}

export async function listClusters(
  management: Management,
  within: { namespace?: string; labelSelector?: string },
): Promise<ApiCluster[]> {
  return (await management.list('Cluster', z.looseObject({ metadata: Meta }), within)).map((object) => {
    try {
      return summaryOf(parsed(Cluster, object, 'Cluster'));
    } catch (damage) {
      return { ...summaryOf({ metadata: object.metadata }), hold: undefined, damage };
    }
  });
}

export async function rereadCluster(management: Management, cluster: ApiCluster): Promise<ApiCluster> {
  return summaryOf(await management.get('Cluster', cluster, Cluster));
}

function summaryOf(cluster: Cluster): ApiCluster {
  const { metadata, spec } = cluster;
  const { apiGroup, apiVersion, kind, name } = spec?.infrastructureRef ?? {};
  const managed = [kind, spec?.controlPlaneRef?.kind].find((each) => MANAGED_KIND.test(each ?? ''));
  const isOurs = !managed && (apiGroup ?? apiVersion?.split('/')[0]) === INFRASTRUCTURE_GROUP;
  const provider = isOurs ? Object.entries(PROVIDERS).find(([known]) => known === kind)?.[1] : undefined;
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    provider,
    infrastructureName: name ?? '',
    podCidrs: spec?.clusterNetwork?.pods?.cidrBlocks ?? [],
    hold: managed
      ? { reason: 'managed', message: `The cloud runs its controller (${managed}).` }
      : kind && !provider
        ? { reason: 'other-provider', message: `Its infrastructure is of the kind ${kind}, which is not supported.` }
        : holdOf(cluster),
  };
}

function holdOf({ metadata: { annotations, deletionTimestamp }, spec, status }: Cluster): Hold | undefined {
  if (annotations?.[DELETED_FOR_MOVE] !== undefined)
    return { reason: 'moving', message: 'It is moving to another management cluster.' };
  if (deletionTimestamp) return { reason: 'deleting', message: 'Its Cluster is being deleted.' };
  if (spec?.paused || annotations?.[PAUSED] !== undefined) return { reason: 'paused', message: 'It is paused.' };
  // Ready would not do: that waits for a cloud controller.
  const isInitialized =
    status?.initialization?.controlPlaneInitialized ??
    status?.conditions?.some((each) => each.type === 'ControlPlaneInitialized' && each.status === 'True');
  return isInitialized && spec?.infrastructureRef?.kind
    ? undefined
    : { reason: 'not-initialized', message: 'Its control plane is not initialized yet.' };
}
