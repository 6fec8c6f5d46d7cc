import * as z from 'zod/mini';
import type { Capability } from '../model/cloud.js';

const Place = z.object({ account: z.string(), region: z.string() });

const StateChange = z.object({
  source: z.literal('aws.ec2'),
  'detail-type': z.literal('EC2 Instance State-change Notification'),
});
const ShortNotice = z.union([
  z.object({ source: z.literal('aws.ec2'), 'detail-type': z.literal('EC2 Spot Instance Interruption Warning') }),
  z.object({
    source: z.literal('aws.autoscaling'),
    'detail-type': z.literal('EC2 Instance-terminate Lifecycle Action'),
  }),
]);
const Maintenance = z.object({
  source: z.literal('aws.health'),
  'detail-type': z.literal('AWS Health Event'),
  detail: z.object({
    service: z.literal('EC2'),
    eventTypeCategory: z.literal('scheduledChange'),
    /** AWS Health also delivers to a backup region, which `region` then names. */
    eventRegion: z.optional(z.string()),
  }),
});

/** Where something happened to an instance. The event does not say which cluster it is in. */
export interface InstanceEvent {
  provider: string;
  account: string;
  region: string;
  /** Set if it matters only to the controllers that use this. */
  needs?: Capability;
}

/** Undefined for any other EventBridge event. */
export function readEc2Event(event: unknown): InstanceEvent | undefined {
  const place = Place.safeParse(event).data;
  if (!place) return undefined;
  const here = { provider: 'aws', ...place };
  if (StateChange.safeParse(event).success) return here;
  if (ShortNotice.safeParse(event).success) return { ...here, needs: 'notices' };
  const { detail } = Maintenance.safeParse(event).data ?? {};
  return detail && { ...here, region: detail.eventRegion ?? place.region, needs: 'notices' };
}
