export interface ServerLocation {
  region?: string;
  serverId: string;
}

/** Undefined for another provider's ID. */
export function parseProviderId(providerId: string): ServerLocation | undefined {
  const [, region, serverId] = /^(?:openstack:\/\/)?([^/:]*)\/([\w-]+)$/.exec(providerId) ?? [];
  return serverId ? { region: region || undefined, serverId } : undefined;
}

/** The server that a providerID names, or why that is out of our sight. */
export function locate(
  providerId: string,
  region: string | undefined,
): ServerLocation | { state: 'foreign'; why: string } {
  const location = parseProviderId(providerId);
  if (!location) return { state: 'foreign', why: `Its providerID ${providerId} is not one of OpenStack` };
  if (!location.region || location.region === region) return location;
  return {
    state: 'foreign',
    why: `Its providerID is in the region ${location.region}, which is not the configured one`,
  };
}

export function providerIdOf({ region = '', serverId }: ServerLocation): string {
  return `openstack://${region}/${serverId}`;
}

export function serverIdOf({ providerId }: { providerId?: string }): string | undefined {
  return parseProviderId(providerId ?? '')?.serverId;
}
