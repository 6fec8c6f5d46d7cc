import type { InstanceQuery } from '../../model/cloud.js';
import { REGION_OF_ZONE } from './config-keys.js';

export interface ProviderId {
  /** `i-…`, or `fargate-…`. */
  id: string;
  zone?: string;
}

/** `aws:///ZONE/ID`, `aws:////ID`, or either without the scheme. Fargate puts a task ID after the zone. */
export function parseProviderId(text: string): ProviderId | undefined {
  const [, zone, id] = /^(?:aws:\/\/)?\/*(?:([\w-]+)\/(?:[\w-]+\/)?)?((?:i|fargate)-[\w.-]+)\/?$/.exec(text) ?? [];
  return id === undefined ? undefined : { id, zone };
}

/** What a providerID names, or why that is out of our sight. */
export function locate(providerId: string, region: string): ProviderId | { state: 'foreign'; why: string } {
  const parsed = parseProviderId(providerId);
  if (!parsed) return { state: 'foreign', why: `Its providerID ${providerId} does not name an EC2 instance` };
  const itsRegion = REGION_OF_ZONE.exec(parsed.zone ?? '')?.[0] ?? region;
  return itsRegion === region
    ? parsed
    : { state: 'foreign', why: `Its providerID is in ${itsRegion}, not in ${region}` };
}

/** Undefined for Fargate and for other providers. */
export function instanceIdOf(providerId: string | undefined): string | undefined {
  const id = parseProviderId(providerId ?? '')?.id;
  return id?.startsWith('i-') ? id : undefined;
}

/** The Nodes' EC2 instances, each with its zone if that is known. */
export function instancesOf(nodes: InstanceQuery[]): ProviderId[] {
  return nodes.flatMap(({ providerId = '', labels }) => {
    const { id, zone = labels?.['topology.kubernetes.io/zone'] } = parseProviderId(providerId) ?? {};
    return id?.startsWith('i-') ? [{ id, zone }] : [];
  });
}

export function formatProviderId(zone: string | undefined, id: string): string {
  return `aws:///${zone ?? ''}/${id}`;
}
