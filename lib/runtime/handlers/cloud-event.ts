import { SECOND } from '../../model/clock.js';
import { clustersConcernedBy, wakeClusters } from '../../operations/wake.js';
import { readEc2Event } from '../../triggers/ec2.js';
import type { Ports } from '../ports.js';

/** A notice may arrive before the cloud's API shows it, and the next sweep could cost half of Spot's two minutes. */
const SECOND_LOOK_MS = 10 * SECOND;

export function cloudEventHandler(ports: Ports): (event: unknown) => Promise<{ clusters: number }> {
  return async (payload) => {
    const event = readEc2Event(payload);
    const clusters = event ? await clustersConcernedBy(event, ports.store) : [];
    const woken = await wakeClusters(ports, clusters);
    if (event?.needs === 'notices') await wakeClusters(ports, clusters, SECOND_LOOK_MS);
    return woken;
  };
}
