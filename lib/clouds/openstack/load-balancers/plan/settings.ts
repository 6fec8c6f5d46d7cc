import { type Problem, readAnnotations, type Values } from '../../../../config/declarations.js';
import { type IgnoredRestriction, ignoredRestrictions, limitsClients } from '../../../../config/restrictions.js';
import { readSourceRanges } from '../../../../config/source-ranges.js';
import type { PlannedService } from '../../../../model/objects.js';
import { quoted } from '../../../../model/text.js';
import { ANNOTATIONS, INTERNAL, PREFIX } from '../../annotations.js';
import type { Config } from '../../config.js';
import type { LOAD_BALANCER_CLASS } from '../../config-keys.js';
import type { NamePattern, NodeSelector, TagFilter } from '../../value-types.js';

/** Which of an annotation, a class and `[LoadBalancer]` wins, in upstream's order. */

type Networks = Partial<Values<typeof LOAD_BALANCER_CLASS>>;
export type Annotations = Values<typeof ANNOTATIONS>;

export interface Placement {
  vipPortId?: string;
  vipSubnetId?: string;
  vipNetworkId?: string;
  memberSubnetId?: string;
  /** It comes from `member-subnet-id`, rather than from the VIP's `subnet-id`. */
  namesMemberSubnet: boolean;
  floatingNetworkId?: string;
  floatingSubnet: { id?: string; name?: NamePattern; tags?: TagFilter };
}

export interface Settings {
  values: Annotations;
  problems: Problem[];
  ignoredRestrictions: IgnoredRestriction[];
  internal: boolean;
  placement: Placement;
  flavorId?: string;
  availabilityZone?: string;
  tlsRef?: string;
  selector?: NodeSelector;
}

export function settingsOf(service: PlannedService, config: Config): Settings {
  const { metadata, spec } = service;
  const conf = config.loadBalancer;
  const { values, problems } = readAnnotations(ANNOTATIONS, metadata.annotations);
  const className = values[`${PREFIX}class`];
  const ofClass = className === undefined ? {} : config.classes.get(className);
  if (!ofClass) {
    const known = [...config.classes.keys()].join(', ') || 'none';
    const message = `The annotation ${PREFIX}class is ${quoted(className ?? '')}. It must name a [LoadBalancerClass]; there are: ${known}.`;
    problems.push({ key: `${PREFIX}class`, message });
  }
  // An empty annotation turns these keys off.
  const inherited = <Key extends keyof typeof conf>(key: Key): (typeof conf)[Key] | undefined =>
    metadata.annotations?.[PREFIX + key]?.trim() === '' ? undefined : conf[key];
  const internal = conf['internal-lb'] || values[INTERNAL] || spec.ipFamilies?.[0] === 'IPv6';
  const defaults = { ...conf, 'floating-network-id': inherited('floating-network-id') };
  const inVain = ignoredRestrictions(service, {
    known: Object.keys(ANNOTATIONS),
    internalKey: INTERNAL,
    isInternal: internal,
    isRestricted: limitsClients(readSourceRanges(service).ranges),
  });
  for (const { key, asksFor, message } of inVain)
    problems.push({ key: asksFor === 'internal' ? INTERNAL : key, message });
  return {
    values,
    problems,
    ignoredRestrictions: inVain,
    internal,
    placement: placementOf(values, ofClass ?? {}, defaults, internal),
    flavorId: values[`${PREFIX}flavor-id`] ?? inherited('flavor-id'),
    availabilityZone: values[`${PREFIX}availability-zone`] ?? inherited('availability-zone'),
    tlsRef: values[`${PREFIX}default-tls-container-ref`] ?? inherited('default-tls-container-ref'),
    selector: values[`${PREFIX}node-selector`] ?? inherited('node-selector'),
  };
}

function placementOf(values: Annotations, ofClass: Networks, conf: Networks, internal: boolean): Placement {
  const annotated: Networks = {
    'subnet-id': values[`${PREFIX}subnet-id`],
    'network-id': values[`${PREFIX}network-id`],
    'member-subnet-id': values[`${PREFIX}member-subnet-id`],
    'floating-network-id': values[`${PREFIX}floating-network-id`],
    'floating-subnet-id': values[`${PREFIX}floating-subnet-id`],
    'floating-subnet': values[`${PREFIX}floating-subnet`],
    'floating-subnet-tags': values[`${PREFIX}floating-subnet-tags`],
  };
  const first = (key: keyof Networks & `${string}-id`, sources: Networks[]): string | undefined =>
    sources.map((source) => source[key]).find(Boolean);
  const classFirst = [ofClass, annotated, conf];
  const annotationFirst = [annotated, ofClass, conf];
  const floating = classFirst.find(
    (source) => source['floating-subnet-id'] ?? source['floating-subnet'] ?? source['floating-subnet-tags'],
  );
  return {
    vipPortId: values[`${PREFIX}port-id`],
    vipSubnetId: first('subnet-id', internal ? annotationFirst : classFirst),
    vipNetworkId: first('network-id', internal ? annotationFirst : classFirst),
    memberSubnetId: first('member-subnet-id', annotationFirst) ?? first('subnet-id', [conf, annotated, ofClass]),
    namesMemberSubnet: first('member-subnet-id', annotationFirst) !== undefined,
    floatingNetworkId: first('floating-network-id', classFirst),
    floatingSubnet: {
      id: floating?.['floating-subnet-id'],
      name: floating?.['floating-subnet'],
      tags: floating?.['floating-subnet-tags'],
    },
  };
}
