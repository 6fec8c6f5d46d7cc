import { Router, type Reply } from '../../router.js';
import type { Call, PageSize } from '../call.js';
import { pageLimit, sameText } from '../filters.js';
import type { Networking } from '../neutron/networking.js';
import { novaError } from './errors.js';
import type { Server, Servers } from './servers.js';
import { FLAVOR, interfaceView, linksTo, serverView, statusOf } from './views.js';

const LATEST_MINOR = 93;
const DEFAULT_PAGE_SIZE = 1000;

export function novaVersions(origin: string): object {
  const links = [{ rel: 'self', href: `${origin}/v2.1/` }];
  return { versions: [{ id: 'v2.1', status: 'CURRENT', version: `2.${LATEST_MINOR}`, min_version: '2.1', links }] };
}

export function novaApi(servers: Servers, networking: Networking, pageSize: PageSize): (call: Call) => Reply {
  const router = new Router<Call>((status) => novaError(status, 'The resource could not be found.'));
  const detail = (call: Call, server: Server) => serverView(server, networking, call.url.origin, microversion(call));
  const summary = ({ url }: Call, { id, name }: Server) => ({ id, name, links: linksTo(url.origin, `servers/${id}`) });

  for (const [path, view] of [
    ['servers', summary],
    ['servers/detail', detail],
  ] as const) {
    router.on(`GET /v2.1/${path}`, (call) => {
      const { page, links } = listServers(servers, call, pageSize);
      const showsDownCells = microversion(call) >= 69 && call.url.search === '';
      const unknown = (showsDownCells ? [...servers.inDownCell] : []).map((id) => ({ id, status: 'UNKNOWN' }));
      const listed = [...unknown, ...page.map((server) => view(call, server))];
      return { status: 200, body: { servers: listed, servers_links: links } };
    });
  }
  router.on('POST /v2.1/servers', (call) => {
    const { id } = servers.create(call);
    return { status: 202, body: { server: { id, links: linksTo(call.url.origin, `servers/${id}`) } } };
  });
  router.on('GET /v2.1/servers/:id', (call, id) => ({
    status: 200,
    body: { server: detail(call, servers.get(call.projectId, id)) },
  }));
  router.on('DELETE /v2.1/servers/:id', (call, id) => {
    servers.delete(servers.get(call.projectId, id));
    return { status: 204 };
  });
  router.on('POST /v2.1/servers/:id/action', (call, id) => {
    servers.act(servers.get(call.projectId, id), call.body);
    return { status: 202 };
  });
  router.on('GET /v2.1/servers/:id/os-interface', (call, id) => {
    const ports = networking.ports.ofDevice(servers.get(call.projectId, id).id);
    return { status: 200, body: { interfaceAttachments: ports.map(interfaceView) } };
  });
  router.on('GET /v2.1/flavors/:id', ({ url }, id) => {
    if (id !== servers.flavorId) throw novaError(404, `Flavor ${id} could not be found.`);
    return { status: 200, body: { flavor: { id, ...FLAVOR, links: linksTo(url.origin, `flavors/${id}`) } } };
  });

  return (call) => {
    // As from 2023.1. The lab's Nova takes any role.
    if (call.method === 'GET' && !call.roles.includes('reader'))
      throw novaError(403, "Policy doesn't allow os_compute_api:servers:detail to be performed.");
    const version = `2.${microversion(call)}`;
    const headers = { 'openstack-api-version': `compute ${version}`, 'x-openstack-nova-api-version': version };
    return { ...router.dispatch(call.method, call.url.pathname, call), headers };
  };
}

function microversion({ headers }: Call): number {
  const standard = /^compute (.+)$/.exec(String(headers['openstack-api-version']))?.[1];
  const asked = standard ?? String(headers['x-openstack-nova-api-version'] ?? '2.1');
  if (asked === 'latest') return LATEST_MINOR;
  const [, major, minor] = (/^(\d+)\.(\d+)$/.exec(asked) ?? []).map(Number);
  if (minor === undefined)
    throw novaError(400, `API Version String ${asked} is of invalid format. Must be of format MajorNum.MinorNum.`);
  if (major !== 2 || minor < 1 || minor > LATEST_MINOR) {
    throw novaError(
      406,
      `Version ${asked} is not supported by the API. Minimum is 2.1 and maximum is 2.${LATEST_MINOR}.`,
    );
  }
  return minor;
}

/** Unlike Neutron and Octavia, Nova ignores the filters it does not know. */
function listServers(
  servers: Servers,
  { url, projectId }: Call,
  pageSize = DEFAULT_PAGE_SIZE,
): { page: Server[]; links?: object[] } {
  const query = url.searchParams;
  const limit = pageLimit(query, pageSize);
  if (Number.isNaN(limit)) throw novaError(400, 'Invalid input for query parameters limit.');
  const since = query.has('changes-since') ? Date.parse(query.get('changes-since')!) : undefined;
  if (Number.isNaN(since)) throw novaError(400, 'Invalid input for query parameters changes-since.');
  if (query.getAll('status').join().toUpperCase() === 'DELETED')
    throw novaError(403, 'Only administrators may list deleted instances');
  const history = servers.historyOf(projectId);
  if (query.get('sort_key') === 'updated_at') history.sort((left, right) => right.updated.localeCompare(left.updated));
  if (query.get('sort_dir') === 'asc') history.reverse();
  const start = history.findIndex(({ id }) => id === query.get('marker')) + 1;
  if (query.has('marker') && start === 0) throw novaError(400, `marker [${query.get('marker')}] not found`);

  const name = namePattern(query.getAll('name').at(-1) ?? '');
  const hasStatus = (server: Server) =>
    !query.has('status') || query.getAll('status').some((wanted) => sameText(statusOf(server), wanted));
  const isShown = ({ vmState, updated }: Server) =>
    since === undefined ? vmState !== 'deleted' && vmState !== 'soft-delete' : Date.parse(updated) >= since;
  const page = history
    .slice(start)
    .filter((server) => isShown(server) && !servers.inDownCell.has(server.id))
    .filter((server) => name.test(server.name) && hasStatus(server))
    .slice(0, limit);
  if (page.length < limit) return { page };
  const next = new URL(url);
  next.searchParams.set('marker', page.at(-1)!.id);
  return { page, links: [{ rel: 'next', href: next.href }] };
}

function namePattern(source: string): RegExp {
  try {
    return new RegExp(source, 'i');
  } catch {
    throw novaError(400, `Invalid input for query parameters name. Value: ${source}. '${source}' is not a 'regex'`);
  }
}
