import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { MINUTE } from '../../lib/model/clock.js';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { FaultInjector } from '../sandbox/faults.js';
import type { SandboxKubernetes } from '../sandbox/kubernetes/index.js';
import { startServer } from '../sandbox/server.js';
import { closing } from '../support/closing.js';
import { deploy, TOKEN } from '../support/deploy.js';
import { startRelay } from '../support/relay.js';
import { CLOUD_NAMES, CLOUDS } from './worlds.js';

process.env.AWS_SECRET_ACCESS_KEY = 'planted-aws-secret';

test.each(CLOUD_NAMES)(
  'on %s, no secret reaches any output, log, Event or record, even if a server quotes it back',
  async (cloud) => {
    const { world, faults, secrets } = await CLOUDS[cloud]();
    const kubernetes = world.rig.kubernetes as SandboxKubernetes;
    await world.kubectl.createService('web');
    const deployment = await deploy(world);
    const output: unknown[] = [];
    const quoting = (text: string) => ({
      message: text,
      error: { code: 'Bad', message: text },
      error_description: text,
    });
    async function runEverything() {
      for (const command of [
        ['plan'],
        ['sweep', '--timeout', '5s'],
        ['doctor'],
        ['status', '--service', 'default/web'],
        ['cleanup', '--orphans'],
        ['manifests'],
      ]) {
        const { stdout, stderr } = await world.run(command[0]!, ...command.slice(1));
        output.push(stdout, stderr);
      }
      await deployment.runFor(MINUTE);
    }

    const isLogin = ({ path }) => cloud === 'aws' || /auth\/tokens|v2.0\/token/.test(path);
    for (const status of [400, 401]) {
      const heal = faults.add({
        match: isLogin,
        effect: { status, body: quoting(`Quoted: ${cloud === 'aws' ? '' : secrets.join()}`) },
      });
      await runEverything();
      heal();
    }
    const heal = kubernetes.faults.add({
      match: () => true,
      effect: { status: 401, body: quoting(`Quoted: ${kubernetes.adminToken}`) },
    });
    await runEverything();
    heal();
    kubernetes.faults.add({
      match: ({ method }) => method === 'PATCH',
      times: 1,
      effect: { status: 422, body: quoting(`Quoted: ${kubernetes.adminToken}`) },
    });
    await runEverything();
    expect((await world.run('history')).stdout).toContain('Quoted: [secret]');

    const records = readdirSync(join(world.stateDir, 'records'), { recursive: true })
      .map(String)
      .filter((name) => name.endsWith('.json'));
    const everything = JSON.stringify([
      output,
      deployment.activities,
      await world.kubectl.events('web'),
      await world.kubectl.service('web'),
      records.map((name) => readFileSync(join(world.stateDir, 'records', name), 'utf8')),
      (await world.cli(['cluster', 'list', '--state-dir', world.stateDir])).stdout,
    ]);
    expect(everything.split('Quoted: [secret]').length).toBeGreaterThan(5);
    for (const secret of [...secrets, kubernetes.adminToken, TOKEN]) expect(everything).not.toContain(secret);
  },
);

/** Another host, over HTTP and HTTPS, that the product would trust if it went there. */
async function startDecoy() {
  const log: { path: string }[] = [];
  const plain = closing(await startRelay(async (request) => (log.push(request), { status: 200, body: {} })));
  const tls = await loopbackCertificate();
  const secure = closing(
    await startServer({
      service: 'decoy',
      faults: new FaultInjector(),
      log: log as [],
      tls,
      handle: () => ({ status: 200, body: {} }),
    }),
  );
  return { log, urls: [plain.url, secure.url] };
}

test.each(CLOUD_NAMES)('on %s, no request follows a redirect', async (cloud) => {
  const [{ world, faults }, decoy] = [await CLOUDS[cloud](), await startDecoy()];
  const isLogin = ({ service }) => ['keystone', 'login'].includes(service);
  const places = [
    [(world.rig.kubernetes as SandboxKubernetes).faults, () => true],
    [faults, () => true],
    [faults, (request) => !isLogin(request)],
  ] as const;
  for (const [server, match] of places) {
    for (const location of decoy.urls) {
      const heal = server.add({ match, effect: { status: 307, headers: { location }, body: {} } });
      expect(await world.run('plan')).toMatchObject({ code: 1 });
      heal();
    }
  }
  expect(decoy.log).toEqual([]);
});

test.each(['azure', 'openstack'] as const)('on %s, no request follows a page link to another host', async (cloud) => {
  const [{ world, faults }, decoy] = [await CLOUDS[cloud](), await startDecoy()];
  await world.kubectl.createService('web');
  let planted = 0;
  function rewrite(body) {
    const lists = Object.keys(body ?? {}).filter((key) => Array.isArray(body[key]) && !key.endsWith('_links'));
    const href = `${decoy.urls[1]}/next?marker=x`;
    planted += lists.length;
    return lists.length > 0 ? { ...body, nextLink: href, [`${lists[0]}_links`]: [{ rel: 'next', href }] } : body;
  }
  faults.add({ match: ({ method, service }) => method === 'GET' && service !== 'login', effect: { rewrite } });

  expect(await world.run('sweep', '--timeout', '5s')).toMatchObject({ code: 1, cloudWrites: [] });

  expect([planted > 0, decoy.log]).toEqual([true, []]);
});
