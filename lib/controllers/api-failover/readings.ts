import { SECOND } from '../../model/clock.js';
import type { KubernetesApi, Readiness } from '../../model/ports.js';
import type { PowerStates } from '../../model/power.js';
import type { PublicAddresses } from '../../model/public-addresses.js';
import type { FailoverSettings } from './definition.js';
import type { Member } from './members.js';
import { isDown, type MemberState } from './observed.js';

const PROBE_TIMEOUT_MS = 2 * SECOND;

export interface Sources {
  api: Pick<KubernetesApi, 'probe'>;
  power: PowerStates['read'];
  addresses: PublicAddresses;
  settings: FailoverSettings;
}

/** `holder` is the instance that has the address, and so needs no place for it. */
export async function readMembers(sources: Sources, members: Member[], holder?: string): Promise<MemberState[]> {
  if (members.length === 0) return [];
  const readings = await sources.power(members);
  const powered = members.flatMap((member, index) => (readings[index] ? [{ member, power: readings[index] }] : []));
  const takers = powered.flatMap(({ member, power }) =>
    power.state === 'on' && member.instance !== holder ? [member] : [],
  );
  const [slots, probes] = await Promise.all([
    takers.length > 0 ? sources.addresses.slots(takers) : [],
    // The address of a machine that is gone may be a stranger's by now.
    Promise.all(powered.map(async ({ member, power }) => (isDown(power) ? undefined : probe(sources, member)))),
  ]);
  return powered.map((each, index) => ({ ...each, probe: probes[index], slot: slots[takers.indexOf(each.member)] }));
}

async function probe({ api, settings }: Sources, { ips: [ip] }: Member): Promise<Readiness | undefined> {
  const { apiProbePort: port, apiAddress: sharedIp } = settings;
  if (port === undefined) return undefined;
  if (ip === undefined) return { state: 'silent', why: 'its Node has no InternalIP' };
  return api.probe({ ip, port, sharedIp, timeoutMs: PROBE_TIMEOUT_MS });
}
