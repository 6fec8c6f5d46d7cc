// What main.ts runs in the data plane's namespaces: it starts the cloud, and then the command.
import { spawnSync } from 'node:child_process';
import { createRunFolder } from '../run/folder.js';
import { startOpenStack } from '../run/lifecycle.js';
import { buildImage } from './image.js';
import { connectControlPlane, connectInternet } from './network.js';
import { linkIptables } from './programs.js';
import { ovnFolder, startSwitch } from './switch.js';

createRunFolder();
linkIptables();
buildImage();
await startSwitch();
connectInternet();
process.env.OUTRIGGER_LAB_OVN = ovnFolder();
delete process.env.OUTRIGGER_LAB_OPENSTACK;
await startOpenStack();
await connectControlPlane();

const [program, ...args] = process.argv.slice(2);
const { error, status } = spawnSync(program!, args, { stdio: 'inherit' });
if (error) throw error;
process.exit(status ?? 1);
