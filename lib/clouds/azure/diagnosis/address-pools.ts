import type { Finding } from '../../../model/diagnosis.js';
import { POOL_TAG } from '../../../model/public-addresses.js';
import { each, type Facts, listEverywhere } from '../arm/facts.js';
import { networkId, parentOf } from '../arm/ids.js';
import type { PublicIp } from '../arm/resources.js';
import type { Config } from '../config.js';
import { tagOf } from '../tags.js';
import { machineLists } from './needs.js';
import { allows, type Permission, permissionsPath } from './permissions.js';

const check = 'Azure permissions for address pools';

/** What else an interface refers to is among the linked resources, which have a check of their own. */
export function checkAddressPools(facts: Facts, config: Config): Finding[] {
  const list = networkId(config, undefined, 'publicIPAddresses');
  const pooled = listEverywhere<PublicIp>(facts, config, [list]).filter((one) => tagOf(one, POOL_TAG) !== undefined);
  const groups = new Set((pooled.length > 0 ? pooled : [{ id: `${list}/any` }]).map(({ id }) => parentOf(id, 4)));
  const needs = [
    {
      scope: parentOf(machineLists(config).scaleSets, 3),
      actions: ['networkInterfaces/read', 'networkInterfaces/write'],
    },
    ...[...groups].map((scope) => ({ scope, actions: ['publicIPAddresses/read', 'publicIPAddresses/join/action'] })),
  ];
  const failures = each(needs, ({ scope, actions }): Finding[] => {
    const permissions = facts.list<Permission>(permissionsPath(scope));
    const lacking = actions.map((one) => `Microsoft.Network/${one}`).filter((one) => !allows(permissions, one));
    const fix = `Assign the role in docs/address-rights.md on ${scope}.`;
    return lacking.length > 0
      ? [{ check, status: 'failed', message: `The identity lacks ${lacking.join(', ')}.`, fix }]
      : [];
  }).flat();
  return failures.length > 0 ? failures : [{ check, status: 'ok', message: 'It may attach public IPs to VMs.' }];
}
