import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net, { type AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { CONTROL_PLANE_LABEL } from '../../lib/controllers/shared/nodes.js';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { closing } from './closing.js';
import { simulateCloud } from './stories.js';

export const API_PORT = 6443;

async function listening(server: net.Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/**
 * Three control-plane Nodes, the first of which has the API address. That address is the kubeconfig's server. A proxy on
 * loopback plays the network: it leads the address to whichever machine has it, and a member's own to its `/readyz`.
 */
export async function controlPlaneOn(name: 'aws' | 'openstack', count = 3) {
  const { cloud, world, kubectl, joinNode } = await simulateCloud(name);
  closing(world);
  const tls = await loopbackCertificate();
  async function join(label: string) {
    const machine = await joinNode(label, { labels: { [CONTROL_PLANE_LABEL]: '' } });
    const state = { isOn: true, isRouted: true, readyz: 200, connections: 0, tokens: [] as unknown[] };
    const server = https.createServer(tls, ({ headers }, response) => {
      state.tokens.push(headers.authorization);
      response.writeHead(state.readyz).end('ok');
    });
    server.on('connection', () => state.connections++);
    closing({ close: () => void server.close() });
    return Object.assign(state, machine, {
      port: await listening(server),
      async setPower(power: 'on' | 'off') {
        state.isOn = power === 'on';
        await machine.setPower(power);
      },
      async destroy() {
        state.isOn = false;
        await machine.destroy();
      },
    });
  }
  const members: Awaited<ReturnType<typeof join>>[] = [];
  for (const label of ['a', 'b', 'c'].slice(0, count)) members.push(await join(label));
  const ip = await cloud.addresses.allocate();
  await cloud.addresses.attach(ip, members[0]!);
  const holder = () => members.find(({ id }) => id === cloud.addresses.holderOf(ip));

  const sockets = new Set<Duplex>();
  const network = {
    /** Left false, a connection to nowhere fails at once, which spares the tests its timeout. */
    isSilent: false,
    cutAll: () => sockets.forEach((socket) => socket.destroy()),
  };
  const isServing = () => holder()?.isOn === true && holder()?.readyz === 200;
  function portOf(host: string | undefined): number | undefined {
    if (host === ip) return isServing() ? Number(new URL(world.rig.kubernetes.url).port) : undefined;
    return members.find((each) => each.ip === host && each.isOn && each.isRouted)?.port;
  }
  const proxy = http.createServer().on('connect', ({ url = '' }, client: Duplex) => {
    const [host] = url.split(':');
    const port = portOf(host);
    sockets.add(client.on('error', () => {}).on('close', () => sockets.delete(client)));
    if (port === undefined) return void client.write(`HTTP/1.1 ${network.isSilent ? 200 : 502} \r\n\r\n`);
    const server = net.connect(port, '127.0.0.1').on('error', () => client.destroy());
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.on('close', () => server.destroy());
    client.on('data', (data) => (portOf(host) === port ? server.write(data) : network.isSilent || client.destroy()));
    server.pipe(client);
  });
  closing({ close: () => void proxy.close() });
  closing({ close: network.cutAll });
  const config = JSON.parse(readFileSync(world.kubeconfig, 'utf8'));
  Object.assign(config.clusters[0].cluster, {
    server: `https://${ip}:${API_PORT}`,
    'tls-server-name': 'localhost',
    'proxy-url': `http://127.0.0.1:${await listening(proxy)}`,
  });
  const editKubeconfig = (fields: object) => {
    Object.assign(config.clusters[0].cluster, fields);
    world.writeFile('kubeconfig', JSON.stringify(config));
  };
  editKubeconfig({});

  const flags = ['--controllers', 'cloud-node,api-failover', '--api-address', ip];
  await world.settle(...flags);
  const moves = () => cloud.requests().filter(cloud.addresses.isMove).length;
  const movesBefore = moves();
  const [a, b, c] = members;
  return {
    cloud,
    world,
    kubectl,
    ip,
    flags,
    holder,
    network,
    editKubeconfig,
    a: a!,
    b: b!,
    c: c!,
    moves: () => moves() - movesBefore,
    /** What `status` shows of the address. */
    trouble: async (): Promise<string[]> => {
      const { json } = await world.run('status');
      return json.blocked.map(({ state, reason }) => `${state} ${reason}`);
    },
  };
}
