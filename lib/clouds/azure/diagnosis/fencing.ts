import type { Finding } from '../../../model/diagnosis.js';
import type { Facts } from '../arm/facts.js';
import { parentOf } from '../arm/ids.js';
import type { ScaleSet } from '../arm/resources.js';
import type { Config } from '../config.js';
import { machineLists } from './needs.js';
import { allows, type Permission, permissionsPath } from './permissions.js';

const KINDS = ['virtualMachines', 'virtualMachineScaleSets/virtualMachines'];

export function checkFencing(facts: Facts, config: Config): Finding[] {
  const { scaleSets } = machineLists(config);
  const repairing = facts
    .list<ScaleSet>(scaleSets)
    .filter(({ properties }) => properties.automaticRepairsPolicy?.enabled);
  const repairs: Finding = {
    check: 'Azure fencing',
    status: 'warning',
    message: `Automatic instance repairs are on in ${repairing.map(({ name }) => name).join(', ')}, so Azure may replace an instance that fencing has powered off.`,
    fix: 'Use --fence-action power-off if that is what you want. If not, turn the repairs off.',
  };
  return [checkRights(facts, parentOf(scaleSets, 3)), ...(repairing.length > 0 ? [repairs] : [])];
}

function checkRights(facts: Facts, group: string): Finding {
  const check = 'Azure permissions for fencing';
  const permissions = facts.list<Permission>(permissionsPath(group));
  const lacking = (verb: string): string[] =>
    KINDS.map((kind) => `Microsoft.Compute/${kind}/${verb}/action`).filter((action) => !allows(permissions, action));
  const [toStop, toStart] = [lacking('powerOff'), lacking('start')];
  const fix = `Assign the role in docs/power-rights.md on ${group}.`;
  const lacks = `The identity lacks ${[...toStop, ...toStart].join(', ')}`;
  if (toStop.length > 0) return { check, status: 'failed', message: `${lacks}.`, fix };
  if (toStart.length > 0)
    return { check, status: 'warning', message: `${lacks}, so --fence-action reboot leaves a machine off.`, fix };
  return { check, status: 'ok', message: 'It may power machines off and start them.' };
}
