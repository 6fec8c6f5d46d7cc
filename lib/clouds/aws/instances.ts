import type { InstanceQuery, InstanceReading, Instances } from '../../model/cloud.js';
import { groupBy } from '../../model/collections.js';
import { RequestError } from '../../model/errors.js';
import { SHUTDOWN_TAINT } from '../../model/objects.js';
import { addressesOf } from './addresses.js';
import type { Config } from './config.js';
import { AwsError, mayBeZoneOutage } from './faults.js';
import { readFargate } from './fargate.js';
import { type Machine, readMachines } from './machines.js';
import { machinesAddressed, machinesNamed } from './named-machines.js';
import type { Network } from './network.js';
import { formatProviderId, locate, type ProviderId } from './provider-id.js';
import type { Session } from './session.js';
import { CLUSTER_TAG_PREFIX, fromTagList, hasClusterTag } from './tags.js';
import { Topology, type TopologyReading } from './topology.js';

type Lookup = ProviderId | { fargate: string } | { name: string } | InstanceReading;
type Finding = { machine: Machine } | InstanceReading;

export class Ec2Instances implements Instances {
  readonly shutdownTaints = [SHUTDOWN_TAINT];
  readonly #session: Session;
  readonly #network: Network;
  readonly #config: Config;
  readonly #topology: Topology;

  constructor(session: Session, network: Network, config: Config) {
    this.#session = session;
    this.#network = network;
    this.#config = config;
    this.#topology = new Topology(session, config);
  }

  async read(queries: InstanceQuery[]): Promise<InstanceReading[]> {
    const lookups = queries.map((query) => lookupFor(query, this.#config.region));
    try {
      const findings = await this.#find(lookups);
      const machines = findings.flatMap((finding) => ('machine' in finding ? [finding.machine] : []));
      const [zones, topology] = await Promise.all([
        machines.length > 0 ? this.#network.zones() : [],
        this.#topology.read(machines),
      ]);
      const zoneIds = new Map(zones.map(({ ZoneName, ZoneId }) => [ZoneName, ZoneId]));
      return findings.map((finding) => {
        if (!('machine' in finding)) return finding;
        const { machine } = finding;
        return this.#reading(
          machine,
          zoneIds.get(machine.Placement?.AvailabilityZone),
          topology.get(machine.InstanceId),
        );
      });
    } catch (error) {
      return lookups.map((lookup) => ('state' in lookup ? lookup : { state: 'unknown', error }));
    }
  }

  async #find(lookups: Lookup[]): Promise<Finding[]> {
    const ids = lookups.flatMap((lookup) => ('id' in lookup ? [lookup] : []));
    const names = lookups.flatMap((lookup) => ('name' in lookup ? [lookup.name] : []));
    const [byId, byName] = await Promise.all([readMachines(this.#session, ids), this.#named(names)]);
    return Promise.all(
      lookups.map(async (lookup): Promise<Finding> => {
        if ('state' in lookup) return lookup;
        if ('fargate' in lookup)
          return readFargate(lookup.fargate, this.#session, this.#network, this.#config).catch(
            (error: unknown): Finding => ({ state: 'unknown', error }),
          );
        if ('name' in lookup) return byName(lookup.name);
        const machine = byId.get(lookup.id);
        if (machine instanceof AwsError) return { state: 'unknown', error: machine };
        if (!machine) return { state: 'not-found' };
        return machine.State?.Name === 'terminated' ? { state: 'terminated' } : { machine };
      }),
    );
  }

  async #named(names: string[]): Promise<(name: string) => Finding> {
    const among = (machines: Machine[]): ((name: string) => Finding) => {
      const alive = machines.filter(({ State }) => State?.Name !== 'terminated');
      const byName = groupBy(alive, ({ PrivateDnsName = '' }) => PrivateDnsName);
      return (name) => this.#chooseNamed(byName.get(name) ?? []);
    };
    try {
      return among(await machinesNamed(this.#session, names));
    } catch (error) {
      if (!mayBeZoneOutage(error)) throw error;
      const find = among(await machinesAddressed(this.#session, this.#network, names).catch(() => []));
      return (name) => {
        const finding = find(name);
        return 'machine' in finding ? finding : { state: 'unknown', error };
      };
    }
  }

  /** Private names repeat between VPCs, so the cluster's tag decides. */
  #chooseNamed(candidates: Machine[]): Finding {
    const { clusterId, vpc } = this.#config;
    const [machine, another] = candidates.filter(({ Tags }) => hasClusterTag(fromTagList(Tags), this.#config));
    if (another) {
      const message = "Several of the cluster's instances have its name. Set the kubelet's --provider-id.";
      return { state: 'unknown', error: new RequestError(message, { kind: 'rejected' }) };
    }
    if (machine) return { machine };
    const untagged = candidates.find(({ VpcId }) => VpcId === vpc);
    if (!untagged) return { state: 'not-found' };
    return {
      state: 'foreign',
      why: `Its instance ${untagged.InstanceId} has no tag ${CLUSTER_TAG_PREFIX}${clusterId}`,
    };
  }

  #reading(machine: Machine, zoneId: string | undefined, topology: TopologyReading = { labels: {} }): InstanceReading {
    if ('error' in topology) return { state: 'unknown', error: topology.error };
    const zone = machine.Placement?.AvailabilityZone;
    return {
      state: machine.State?.Name === 'stopped' ? 'stopped' : 'running',
      instance: {
        providerId: formatProviderId(zone, machine.InstanceId ?? ''),
        addresses: addressesOf(machine, this.#config),
        instanceType: machine.InstanceType,
        zone,
        region: this.#config.region,
        labels: { ...(zoneId && { 'topology.k8s.aws/zone-id': zoneId }), ...topology.labels },
      },
    };
  }
}

function lookupFor({ nodeName, providerId }: InstanceQuery, region: string): Lookup {
  if (providerId === undefined) {
    const id = /^(i-[\da-f]{8}(?:[\da-f]{9})?)(\.|$)/.exec(nodeName)?.[1];
    if (id) return { id };
    return nodeName.startsWith('fargate-') ? { fargate: nodeName } : { name: nodeName };
  }
  const place = locate(providerId, region);
  return 'why' in place || place.id.startsWith('i-') ? place : { fargate: place.id };
}
