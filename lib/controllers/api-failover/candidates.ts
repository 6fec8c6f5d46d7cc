import { IGNORE_ANNOTATION } from '../../model/objects.js';
import type { MemberState } from './observed.js';

/** Why a member cannot take the address, whatever its API server says. Undefined if it can. */
export function obstacleOf({ member, power, slot, refusal }: MemberState): string | undefined {
  if (member.isIgnored) return `it has the annotation ${IGNORE_ANNOTATION}`;
  if (member.isLeaving) return 'its Node is being deleted';
  if (power.state === 'unknown') return 'its instance could not be read';
  if (power.state !== 'on') return `its instance is ${'shows' in power ? power.shows : power.state}`;
  if (slot === undefined || slot.state === 'unknown') return "its instance's interfaces could not be read";
  if (slot.state === 'unfit') return slot.why.replace(/^I/, 'i').replace(/\.$/, '');
  const other = slot.state === 'taken' ? slot.ip : slot.replaces;
  if (other !== undefined) return `it has the public address ${other}, which would be displaced`;
  return refusal === undefined ? undefined : `the cloud refused it (${refusal})`;
}

/**
 * Those that may take the address, best first. `others` are in the order of their names. A member that we cannot reach
 * may still serve everyone else, so it is better than a holder that is proven down, and than no other holder.
 */
export function candidatesAmong(others: MemberState[], isHolderDown: boolean): MemberState[] {
  const able = others.filter((each) => obstacleOf(each) === undefined);
  const ready = able.filter(({ probe }) => probe === undefined || probe.state === 'ready');
  return ready.length > 0 || !isHolderDown ? ready : able.filter(({ probe }) => probe?.state === 'silent');
}

/** A sentence for each. */
export function whyNot(others: MemberState[]): string {
  if (others.length === 0) return 'No other control-plane Node is known.';
  return others.map((each) => `${each.member.nodeName}: ${obstacleOf(each) ?? 'it does not pass /readyz'}.`).join(' ');
}
