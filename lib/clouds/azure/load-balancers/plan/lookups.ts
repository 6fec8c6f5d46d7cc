import { nameIn } from '../../arm/ids.js';
import { type Frontend, poolsOf, type Reference, type Rule } from '../../arm/resources.js';
import { lookupBy } from '../../memo.js';
import { markIn } from './names.js';

/** A load balancer has entries for every Service, so no Service's step may go through them all. */

type FrontendUser = { properties: { frontendIPConfiguration?: Reference } };

export const byName = lookupBy(({ name }: { name: string }) => [name]);
export const byMark = lookupBy((entry: { name: string }) => [markIn(entry)]);
export const byPoolName = lookupBy((rule: Rule) => poolsOf(rule));
export const byProbeName = lookupBy(({ properties }: Rule) => [nameIn(properties.probe?.id ?? '')]);
export const byPublicIpId = lookupBy(({ properties }: Frontend) => [properties.publicIPAddress?.id]);
export const byFrontendName = lookupBy(({ properties }: FrontendUser) => [
  nameIn(properties.frontendIPConfiguration?.id ?? ''),
]);
