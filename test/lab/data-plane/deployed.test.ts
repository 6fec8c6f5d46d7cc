// Here the functions do all the work, from their zips and under AWS's runtime client.
import { expect, test } from '@jest/globals';
import { closing } from '../../support/closing.js';
import { addToStage, onStage, useStage } from '../../support/stage-commands.js';
import { awsRuntime } from '../tools.js';
import { Cluster, namesOf } from './cluster.js';
import { VISITOR } from './network.js';
import { send } from './traffic.js';

test('the functions bootstrap a cluster, and with its API server stopped, drop a destroyed machine', async () => {
  const cluster = closing(await Cluster.start());
  const stage = await useStage({ runtime: awsRuntime() });
  const [a, b] = await Promise.all([cluster.addNode('a'), cluster.addNode('b')]);
  await cluster.deploy('web');
  // With the API server down, kube-proxy cannot learn that Pods are gone. Local keeps it from sending to other Nodes'.
  await cluster.expose('web', 'web', { externalTrafficPolicy: 'Local' });
  const { code, stderr } = await addToStage(cluster);
  if (code !== 0) throw new Error(stderr);
  closing(stage.pollQueue());

  await stage.tick();

  await cluster.runsOn('web', [a, b]);
  await stage.tick();
  const status = async () => (await onStage(cluster, 'status', '--service', 'default/web')).json.service;
  await cluster.until('the Service is settled', async () => (await status())?.state === 'settled', 300_000);
  const web = await cluster.targetOf('web');
  expect(await cluster.traffic(VISITOR, web)).toMatchObject({ nodes: namesOf([a, b]) });

  await cluster.rig.kubernetes.suspend();
  await cluster.destroy(b);
  expect((await send(VISITOR, web)).lost).toBeGreaterThan(0);

  await stage.tick();

  await cluster.until('the member is gone', async () => (await cluster.memberAddresses('web')).length === 1);
  expect(await cluster.memberAddresses('web')).toEqual([a.ip]);
  expect(await cluster.traffic(VISITOR, web)).toMatchObject({ nodes: [a.name] });
});
