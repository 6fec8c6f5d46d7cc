import { fileURLToPath } from 'node:url';
import type { Daemon } from '../run/daemon.js';
import { runFolder } from '../run/folder.js';
import { imageArchive } from './image.js';
import { type Membership, writeMachineFiles } from './machine-files.js';
import { connect, type Interface } from './network.js';
import { addNamespace, CONTROL_PLANE, ip, runIn, startIn } from './programs.js';
import { unplug } from './switch.js';

const INIT = fileURLToPath(new URL('machine-init', import.meta.url));
const OWN_NAMESPACES = ['unshare', '--pid', '--kill-child', '--mount-proc', '--uts', '--ipc', '--cgroup'];

/** What runs on a Nova server: containerd, a kubelet and kube-proxy, in namespaces. Nova itself runs nothing. */
export class Machine {
  readonly #name: string;
  readonly #nic: Interface;
  readonly #folder: string;
  #init: Daemon | undefined;
  readonly #services: Daemon[] = [];

  constructor(name: string, nic: Interface, membership: Membership) {
    this.#name = name;
    this.#nic = nic;
    this.#folder = runFolder('machines', name);
    writeMachineFiles(this.#folder, membership);
  }

  /** Resolves once `hasBooted`, and throws with the machine's logs if it never does. */
  async powerOn(hasBooted: () => Promise<boolean>): Promise<void> {
    addNamespace(this.#name);
    connect(this.#name, this.#nic);
    const argv = [...OWN_NAMESPACES, `--wd=${this.#folder}`, INIT, this.#name, imageArchive()];
    this.#init = startIn(this.#name, argv, `${this.#folder}/console.log`);
    await this.#init.waitUntilReady(hasBooted);
  }

  /** To everyone else it has hung. Its Pods run on, and could still write to a disk. */
  cutOff(): void {
    ip(this.#name, 'link set eth0 down');
  }

  /** A program on its network, which loses power with it. */
  startService(name: string, argv: string[]): Daemon {
    const service = startIn(this.#name, argv, `${this.#folder}/log/${name}.log`);
    this.#services.push(service);
    return service;
  }

  isProxying(): boolean {
    return runIn(this.#name, ['iptables-save', '--table', 'nat']).includes('-A KUBE-NODEPORTS');
  }

  /** With no warning to anything on it. */
  async cutPower(): Promise<void> {
    const init = this.#init;
    if (!init) return;
    this.#init = undefined;
    unplug(this.#nic.portId);
    await Promise.all([init, ...this.#services.splice(0)].map((each) => each.stop()));
    ip(CONTROL_PLANE, `netns delete ${this.#name}`);
  }
}
