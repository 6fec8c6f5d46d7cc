import type { Finding } from '../../../model/diagnosis.js';
import type { Machine } from '../machines.js';
import { whyNotStoppable } from '../power.js';
import { fromTagList, GROUP_TAG } from '../tags.js';

const NAMED = 5;

/** What a stop would do to the cluster's running instances, beside stopping them. */
export function checkFencing(machines: Machine[]): Finding[] {
  const check = 'AWS fencing';
  const idsOf = (matches: (machine: Machine) => unknown): string[] =>
    machines.filter(matches).map(({ InstanceId = '' }) => InstanceId);
  const cases = [
    {
      names: [...new Set(machines.flatMap(({ Tags }) => fromTagList(Tags)[GROUP_TAG] ?? []))],
      message: 'An Auto Scaling group replaces an instance that is stopped, so fencing terminates instances in',
      fix: 'Use --fence-action power-off if that is what you want. If not, suspend the process ReplaceUnhealthy.',
    },
    {
      names: idsOf(({ InstanceLifecycle }) => InstanceLifecycle === 'spot'),
      message: 'EC2 stops a Spot Instance only if its request is persistent, so fencing may fail for',
      fix: 'Terminate such an instance by hand if its Node hangs.',
    },
    {
      names: idsOf(whyNotStoppable),
      message: 'EC2 cannot stop an instance whose root is an instance store, so fencing cannot help',
      fix: 'Give those Nodes an EBS root volume.',
    },
  ];
  const warnings = cases.flatMap(({ names, message, fix }): Finding[] => {
    const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : '';
    const listed = `${message} ${names.slice(0, NAMED).join(', ')}${more}.`;
    return names.length > 0 ? [{ check, status: 'warning', message: listed, fix }] : [];
  });
  if (warnings.length > 0) return warnings;
  return [
    { check, status: 'ok', message: 'No running instance is in an Auto Scaling group, or of a kind that cannot stop.' },
  ];
}
