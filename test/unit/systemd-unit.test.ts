import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { closing } from '../support/closing.js';
import { sandboxWorld } from '../support/openstack/start.js';
import { startOutrigger } from '../support/processes.js';

test("the systemd unit's command serves from its state directory, and stops cleanly", async () => {
  const unit = readFileSync('packaging/outrigger.service', 'utf8');
  const world = await sandboxWorld();
  const pem: Record<string, string> = await loopbackCertificate().then(({ cert, key }) => ({ crt: cert, key }));
  for (const [, name, kind] of unit.matchAll(/^LoadCredential=(.+):.+\.(\w+)$/gm)) world.writeFile(name!, pem[kind!]!);
  const env: Record<string, string> = {
    LISTEN: '127.0.0.1:0',
    CREDENTIALS_DIRECTORY: world.folder,
    XDG_STATE_HOME: world.folder,
  };
  const words = /^ExecStart=\S+ outrigger (.+)$/m.exec(unit)![1]!.split(' ');

  const serve = closing(
    startOutrigger(
      words.map((word) => word.replace(/\$\{(\w+)\}/, (_, name) => env[name]!)),
      env,
    ),
  );
  await serve.prints(/Listening/);
  expect(existsSync(join(world.folder, /^StateDirectory=(.+)$/m.exec(unit)![1]!))).toBe(true);
  expect((await serve.stop('SIGTERM')).code).toBe(0);
});
