import type { Address } from '@aws-sdk/client-ec2';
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
import { AwsError } from './faults.js';
import { type Machine, readMachines } from './machines.js';
import { instanceIdOf, instancesOf, locate } from './provider-id.js';
import type { Session } from './session.js';
import { fromTagList } from './tags.js';

interface Place {
  NetworkInterfaceId: string;
}

export class ElasticIps implements PublicAddresses<Address, Place> {
  readonly advice = {
    howToAdd: (pool: string): string =>
      `To add one, run "aws ec2 allocate-address --region ${this.#region} --tag-specifications 'ResourceType=elastic-ip,Tags=[{Key=${POOL_TAG},Value=${pool}}]'".`,
  };
  readonly #session: Session;
  readonly #region: string;

  constructor(session: Session, region: string) {
    this.#session = session;
    this.#region = region;
  }

  instanceOf(providerId: string): string | undefined {
    return 'why' in locate(providerId, this.#region) ? undefined : instanceIdOf(providerId);
  }

  async find(ip: string): Promise<PublicAddress<Address> | undefined> {
    return (await this.#list('public-ip', ip))[0];
  }

  pooled(): Promise<PublicAddress<Address>[]> {
    return this.#list('tag-key', POOL_TAG);
  }

  async slots(machines: KnownBackend[]): Promise<AddressSlot<Place>[]> {
    try {
      const ours = machines.filter(({ providerId }) => this.instanceOf(providerId));
      const found = await readMachines(this.#session, instancesOf(ours));
      return machines.map(({ providerId }) => {
        const machine = found.get(this.instanceOf(providerId) ?? '');
        return machine instanceof AwsError ? { state: 'unknown', error: machine } : slotOf(machine);
      });
    } catch (error) {
      return machines.map(() => ({ state: 'unknown', error }));
    }
  }

  async attach({ id, holder }: PublicAddress<Address>, { detail }: FreeSlot<Place>, permit: Permit): Promise<void> {
    // Left out, this would be true, and a claim would take the address from whoever has it by now.
    const input = { AllocationId: id, ...detail, AllowReassociation: holder.state !== 'free' };
    await this.#session.write('ec2:AssociateAddress', input, permit);
  }

  /** Each association has an ID of its own, so this cannot undo a later one. */
  async detach({ ip, detail: { AssociationId } }: PublicAddress<Address>, permit: Permit): Promise<void> {
    await this.#session.write('ec2:DisassociateAddress', { AssociationId }, permit).catch((error: unknown) => {
      if (!failedAs(error, 'not-found')) throw error;
      throw new RequestError(`${ip} has moved since it was read.`, { kind: 'conflict' });
    });
  }

  async #list(Name: string, value: string): Promise<PublicAddress<Address>[]> {
    const { Addresses = [] } = await this.#session.read('ec2:DescribeAddresses', {
      Filters: [{ Name, Values: [value] }],
    });
    return Addresses.map((detail) => {
      const pool = fromTagList(detail.Tags)[POOL_TAG];
      const { AllocationId: id = '', PublicIp: ip = '' } = detail;
      const pools = pool === undefined ? [] : [pool];
      return { id, ip, pools, holder: holderOf(detail), attachedTo: detail.NetworkInterfaceId, detail };
    });
  }
}

function holderOf({ AssociationId, InstanceId, NetworkInterfaceId }: Address): AddressHolder {
  if (InstanceId) return { state: 'instance', instance: InstanceId };
  if (!AssociationId) return { state: 'free' };
  return {
    state: 'other',
    what: `the network interface ${NetworkInterfaceId}, which is no instance's`,
    isVacant: true,
  };
}

/** EC2 would silently take the interface's present address off it. */
function slotOf(machine: Machine | undefined): AddressSlot<Place> {
  const primary = machine?.NetworkInterfaces?.find(({ Attachment }) => Attachment?.DeviceIndex === 0);
  if (!primary?.NetworkInterfaceId || !primary.PrivateIpAddress)
    return { state: 'unfit', why: 'Its instance has no primary network interface with an IPv4 address.' };
  const { PublicIp: ip, IpOwnerId } = primary.Association ?? {};
  if (ip && IpOwnerId !== 'amazon') return { state: 'taken', ip };
  return { state: 'free', replaces: ip, detail: { NetworkInterfaceId: primary.NetworkInterfaceId } };
}
