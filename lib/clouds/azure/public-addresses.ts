import { canonicalIp } from '../../config/ip.js';
import type { KnownBackend } from '../../model/cloud.js';
import { failedAs, RequestError } from '../../model/errors.js';
import type { Permit } from '../../model/permit.js';
import {
  type AddressHolder,
  type AddressSlot,
  type FreeSlot,
  POOL_TAG,
  type PublicAddress,
  type PublicAddresses,
} from '../../model/public-addresses.js';
import type { ArmClient } from './arm/client.js';
import { each, Facts, listEverywhere } from './arm/facts.js';
import { machineId, nameIn, networkId, parentOf, same } from './arm/ids.js';
import {
  hasFailed,
  isBusy,
  type Machine,
  type Nic,
  primaryOf,
  type PublicIp,
  withProperties,
} from './arm/resources.js';
import { nextPoll } from './arm/writes.js';
import type { Config } from './config.js';
import { locate, machineOf, primaryNic } from './machines.js';
import { tagOf } from './tags.js';

const ON_INTERFACE = /\/providers\/Microsoft\.Network\/networkInterfaces\/[^/]+\/ipConfigurations\/[^/]+$/i;

/** An IP configuration, and its interface as it was read. */
interface Place {
  nic: Nic;
  configuration: string;
}

type Address = PublicAddress<Place | undefined>;

/** An address is attached by writing its whole interface, on the condition of its ETag. It cannot be moved in one step. */
export class AzurePublicAddresses implements PublicAddresses<Place | undefined, Place> {
  readonly advice = {
    howToAdd: (pool: string): string =>
      `To add one, run "az network public-ip create -g ${this.#config.resourceGroup} -l ${this.#config.location} -n NAME --sku Standard --tags ${POOL_TAG}=${pool}".`,
  };
  readonly #arm: ArmClient;
  readonly #config: Config;

  constructor(arm: ArmClient, config: Config) {
    this.#arm = arm;
    this.#config = config;
  }

  instanceOf(providerId: string): string | undefined {
    const machine = machineId(providerId);
    return same(machine?.subscription, this.#config.subscriptionId) ? machine?.id.toLowerCase() : undefined;
  }

  async find(ip: string): Promise<Address | undefined> {
    return (await this.#list(({ properties }) => properties.ipAddress === ip))[0];
  }

  pooled(): Promise<Address[]> {
    return this.#list((publicIp) => tagOf(publicIp, POOL_TAG) !== undefined);
  }

  slots(machines: KnownBackend[]): Promise<AddressSlot<Place>[]> {
    return this.#read((facts) =>
      each(
        machines,
        (machine) => slotOf(machine, facts, this.#config),
        (error) => ({ state: 'unknown', error }),
      ),
    );
  }

  async attach({ id, ip }: Address, { detail }: FreeSlot<Place>, permit: Permit): Promise<void> {
    try {
      await this.#write(detail, id, permit);
    } catch (error) {
      if (!failedAs(error, 'rejected')) throw error;
      // ARM has more than one code for an address that is in use.
      const current = (await this.#arm.get(id).catch(() => undefined)) as PublicIp | undefined;
      if (!current?.properties.ipConfiguration) throw error;
      throw new RequestError(`${ip} has been attached since it was read.`, { kind: 'conflict' });
    }
  }

  detach(address: Address, permit: Permit): Promise<void> {
    return this.#write(placeOf(address), undefined, permit);
  }

  reattach(address: Address, permit: Permit): Promise<void> {
    return this.#write(placeOf(address), address.id, permit);
  }

  async #write({ nic, configuration }: Place, id: string | undefined, permit: Permit): Promise<void> {
    const ipConfigurations = nic.properties.ipConfigurations?.map((one) =>
      same(one.name, configuration) ? withProperties(one, { publicIPAddress: id ? { id } : undefined }) : one,
    );
    const body = withProperties(nic, { ipConfigurations });
    await this.#arm.write({ method: 'PUT', id: nic.id, body, etag: nic.etag }, permit);
  }

  #list(isWanted: (publicIp: PublicIp) => boolean): Promise<Address[]> {
    const config = this.#config;
    return this.#read((facts) => {
      const all = listEverywhere<PublicIp>(facts, config, [networkId(config, undefined, 'publicIPAddresses')]);
      const here = all.filter(({ location }) =>
        same(location?.replaceAll(' ', ''), config.location.replaceAll(' ', '')),
      );
      return each(here.filter(isWanted), (publicIp) => addressOf(publicIp, facts));
    });
  }

  async #read<Result>(reader: (facts: Facts) => Result): Promise<Result> {
    return reader(await Facts.gather(this.#arm, reader));
  }
}

function placeOf({ ip, detail }: Address): Place {
  if (detail) return detail;
  throw new RequestError(`${ip} is on no network interface.`, { kind: 'rejected' });
}

function addressOf(publicIp: PublicIp, facts: Facts): Address {
  const { id, name, zones = [], properties } = publicIp;
  const user = properties.ipConfiguration?.id;
  const nic = user && ON_INTERFACE.test(user) ? readableNic(parentOf(user), facts) : undefined;
  const detail = nic && user ? { nic, configuration: nameIn(user) } : undefined;
  const pool = tagOf(publicIp, POOL_TAG);
  return {
    id,
    ip: canonicalIp(properties.ipAddress ?? '') ?? name,
    pools: pool === undefined ? [] : [pool],
    holder: holderOf(publicIp, nic),
    attachedTo: nic?.id.toLowerCase(),
    progress: progressOf(publicIp, detail),
    unfit: whyUnfit(publicIp),
    zone: zones.length === 1 ? zones[0] : undefined,
    detail,
  };
}

/** Another cluster's may be in a group that we cannot read. */
function readableNic(id: string, facts: Facts): Nic | undefined {
  try {
    return facts.find<Nic>(id, parentOf(id, 1));
  } catch (error) {
    if (failedAs(error, 'denied')) return undefined;
    throw error;
  }
}

function holderOf({ properties }: PublicIp, nic: Nic | undefined): AddressHolder {
  const user = properties.ipConfiguration ?? properties.natGateway;
  if (!user) return { state: 'free' };
  if (!nic) return { state: 'other', what: user.id };
  const instance = machineOf(nic).toLowerCase();
  if (instance) return { state: 'instance', instance };
  return { state: 'other', what: `the network interface ${nic.name}, which is no VM's`, isVacant: true };
}

function progressOf(publicIp: PublicIp, place: Place | undefined): Address['progress'] {
  if (isBusy(publicIp) || isBusy(place?.nic)) return 'changing';
  if (!place) return undefined;
  const named = place.nic.properties.ipConfigurations?.find(({ name }) => same(name, place.configuration));
  const other = named?.properties.publicIPAddress?.id;
  // Where the two reads disagree, a write would take some other address off the interface.
  if (other && !same(other, publicIp.id)) return 'changing';
  if (hasFailed(place.nic)) return 'failed';
  return other ? undefined : 'changing';
}

function whyUnfit(publicIp: PublicIp): string | undefined {
  const { sku, properties } = publicIp;
  if (!same(sku?.name, 'Standard') || same(properties.publicIPAddressVersion, 'IPv6'))
    return 'is not a Standard IPv4 address';
  return hasFailed(publicIp) ? 'is in the provisioning state Failed' : undefined;
}

function slotOf(query: KnownBackend, facts: Facts, { subscriptionId }: Config): AddressSlot<Place> {
  const id = locate(query, () => query.providerId, subscriptionId);
  if ('why' in id) return { state: 'unfit', why: `${id.why}.` };
  if (id.scaleSet)
    return {
      state: 'unfit',
      why: 'Its instance is in a uniform scale set, whose interfaces cannot be given an address.',
    };
  const machine = facts.get<Machine>(id.id);
  const nic = machine && primaryNic(facts, id, machine);
  const configuration = primaryOf(nic?.properties.ipConfigurations);
  if (!nic || !configuration) return { state: 'unfit', why: 'Its instance has no network interface.' };
  // A write would cancel the one that runs, which may be for a load balancer's pool.
  if (isBusy(nic)) {
    const message = `Azure is busy with the network interface ${nic.name}.`;
    return { state: 'unknown', error: new RequestError(message, { kind: 'transient', retryAt: nextPoll(facts.now) }) };
  }
  const occupant = configuration.properties.publicIPAddress?.id;
  if (!occupant) return { state: 'free', zone: machine.zones?.[0], detail: { nic, configuration: configuration.name } };
  return { state: 'taken', ip: facts.get<PublicIp>(occupant)?.properties.ipAddress ?? nameIn(occupant) };
}
