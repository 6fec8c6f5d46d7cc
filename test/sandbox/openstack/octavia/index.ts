import { Refusal, Router, type Reply } from '../../router.js';
import type { Call } from '../call.js';
import { notAllowed, octaviaError } from './errors.js';
import { requireKnownTo } from './features.js';
import { addListenerRoutes } from './listeners.js';
import { addLoadBalancerRoutes, PROVIDERS, ZONE } from './load-balancers.js';
import { addMemberRoutes } from './members.js';
import { addMonitorRoutes } from './monitors.js';
import { addPoolRoutes } from './pools.js';
import type { OctaviaState } from './state.js';

export function octaviaVersions(origin: string, latest: number): object {
  const versions = Array.from({ length: latest + 1 }, (_, minor) => ({
    id: `v2.${minor}`,
    status: minor === latest ? 'CURRENT' : 'SUPPORTED',
    links: [{ href: `${origin}/v2`, rel: 'self' }],
  }));
  return { versions };
}

/** A wrong path is answered by the web framework, in HTML. */
function unknownPath(status: number): Refusal {
  return new Refusal({
    status,
    headers: { 'content-type': 'text/html' },
    body: `<html><body><h1>${status}</h1></body></html>`,
  });
}

export function octaviaApi(state: OctaviaState, keystoneRolesOnly = false): (call: Call) => Reply {
  const router = new Router<Call>(unknownPath);
  addLoadBalancerRoutes(router, state);
  addListenerRoutes(router, state);
  addPoolRoutes(router, state);
  addMemberRoutes(router, state);
  addMonitorRoutes(router, state);
  router.on('GET /providers', () => ({
    status: 200,
    body: { providers: PROVIDERS.map((name) => ({ name, description: `The ${name} driver.` })) },
  }));
  router.on('GET /flavors/:id', (_, id) => {
    if (id !== state.flavorId) throw octaviaError(404, `Flavor ${id} not found.`);
    return { status: 200, body: { flavor: { id, name: 'small', enabled: true } } };
  });
  router.on('GET /availabilityzones/:name', (_, name) => {
    if (name !== ZONE) throw octaviaError(404, `Availability Zone ${name} not found.`);
    return { status: 200, body: { availability_zone: { name, enabled: true } } };
  });

  return (call) => {
    const [, path] = /^\/v2(?:\.0)?\/lbaas(\/.*)$/.exec(call.url.pathname) ?? [];
    if (!path) throw unknownPath(404);
    const keystones = call.method === 'GET' ? 'reader' : 'member';
    const own = ['load-balancer_member', ...(call.method === 'GET' ? ['load-balancer_observer'] : [])];
    if (!(keystoneRolesOnly ? [keystones] : own).some((role) => call.roles.includes(role))) throw notAllowed();
    requireKnownTo(state.options.minor, [call.body, Object.fromEntries(call.url.searchParams)]);
    return router.dispatch(call.method, path, call);
  };
}
