import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runCli } from '../../lib/cli/program.js';
import { messageOf } from '../../lib/model/errors.js';
import { ApiClient } from './api-client.js';
import { Kubectl } from './kubectl.js';
import { MEMORY_FOLDER } from './memory-folder.js';
import { type Outgoing, recordOutgoing } from './outgoing.js';
import type { Rig } from './rig.js';

/** A cluster, its user, and the product's command line. Each cloud extends it with its own account. */
export abstract class World<OfRig extends Rig = Rig> {
  readonly rig: OfRig;
  readonly clock;
  readonly api = new ApiClient();
  readonly kubectl: Kubectl;
  readonly folder = mkdtempSync(join(MEMORY_FOLDER, 'outrigger-'));
  readonly stateDir = join(this.folder, 'state');
  readonly kubeconfig: string;
  /** The lab's clouds are shared between tests, so names there must not repeat. */
  readonly suffix = randomBytes(3).toString('hex');
  clusterName = `c${this.suffix}`;
  private granted = '';

  constructor(rig: OfRig) {
    this.rig = rig;
    this.clock = rig.clock;
    this.kubectl = new Kubectl(this.api, rig.kubernetes, rig.clock);
    this.kubeconfig = this.writeKubeconfig('kubeconfig');
  }

  /** `--cloud-provider` and `--cloud-config`. */
  abstract get cloudFlags(): string[];

  /** Whether a request to anything but the API server changes something. A login does not. */
  abstract isCloudWrite(request: Outgoing): boolean;

  /** What leads the product to this world's cloud, beside its configuration. */
  get env(): Record<string, string | undefined> {
    return {};
  }

  get clusterFlags(): string[] {
    return ['--kubeconfig', this.kubeconfig, ...this.cloudFlags, '--cluster-name', this.clusterName];
  }

  writeFile(name: string, content: string | Uint8Array): string {
    const file = join(this.folder, name);
    writeFileSync(file, content);
    return file;
  }

  writeKubeconfig(name: string, { url, ca, adminToken } = this.rig.kubernetes): string {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster: { server: url, 'certificate-authority-data': btoa(ca) } }],
      users: [{ name: 'test', user: { token: adminToken } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
      'current-context': 'test',
    };
    return this.writeFile(name, JSON.stringify(config, undefined, 2));
  }

  /** Where there is RBAC, leaves the kubeconfig with exactly what `outrigger manifests` gives this configuration. */
  async useLeastRights(...flags: string[]) {
    if (!this.rig.grant) return;
    const { code, stdout, json } = await this.cli([
      'manifests',
      ...this.cloudFlags,
      '--cluster-name',
      this.clusterName,
      '-o',
      'json',
      ...flags,
    ]);
    // A broken configuration is for the command under test to report.
    if (code !== 0 || stdout === this.granted) return;
    const token = await this.rig.grant(json.items).catch((error: unknown) => {
      // A stopped API server grants nothing, and is asked again before the next command.
      if (!messageOf(error).includes('ECONNREFUSED')) throw error;
    });
    if (!token) return;
    this.writeKubeconfig('kubeconfig', { ...this.rig.kubernetes, adminToken: token });
    this.granted = stdout;
  }

  /** Runs the command line in this process, with exactly these arguments. */
  async cli(
    argv: string[],
    { env = {}, isTTY = false, signal = new AbortController().signal, clock = this.clock } = {},
  ) {
    if (argv.includes(this.kubeconfig)) await this.useLeastRights();
    // No two commands start in the same millisecond, even where the clock stands still.
    await this.clock.sleep(1);
    const output = { stdout: '', stderr: '' };
    const stream = (name: keyof typeof output) => ({ isTTY, write: (text: string) => (output[name] += text) });
    const terminal = {
      stdout: stream('stdout'),
      stderr: stream('stderr'),
      env: { HOME: this.folder, ...this.env, ...env },
      clock,
      signal,
    };
    const { result: code, requests } = await recordOutgoing(() => runCli(argv, terminal));
    const apiServer = new URL(this.rig.kubernetes.url).host;
    const lines = (some: Outgoing[]) => some.map(({ method, path }) => `${method} ${path.split('?')[0]}`);
    const kubernetesWrites = lines(requests.filter(({ host, method }) => host === apiServer && method !== 'GET'));
    const cloudWrites = lines(requests.filter((request) => request.host !== apiServer && this.isCloudWrite(request)));
    const json = argv.includes('json') ? JSON.parse(output.stdout) : undefined;
    return {
      code,
      ...output,
      json,
      requests,
      kubernetesWrites,
      cloudWrites,
      writes: [...kubernetesWrites, ...cloudWrites],
    };
  }

  /** Options for `cli` that interrupt a sweep once it could only wait. A short --timeout would race the machine. */
  untilIdle() {
    const idle = new AbortController();
    return { signal: idle.signal, clock: { now: () => this.clock.now(), sleep: () => Promise.resolve(idle.abort()) } };
  }

  /** Runs a command on this cluster, with JSON output. Later flags override earlier ones. */
  run(command: string, ...flags: string[]) {
    return this.cli([command, ...this.clusterFlags, '--state-dir', this.stateDir, '--output', 'json', ...flags]);
  }

  /** A sweep that must end settled. */
  async settle(...flags: string[]) {
    const sweep = await this.run('sweep', ...flags);
    if (sweep.code !== 0 || !sweep.json.settled)
      throw new Error(`The sweep did not settle:\n${sweep.stderr}${sweep.stdout}`);
    return sweep;
  }

  loseMemory() {
    rmSync(this.stateDir, { recursive: true, force: true });
  }

  /** Polls until `check` gives something truthy, and resolves to that. */
  async until<Result>(what: string, check: () => Promise<Result> | Result, timeoutMs = 120_000) {
    for (const end = this.clock.now() + timeoutMs; this.clock.now() < end; await this.clock.sleep(400)) {
      const result = await check();
      if (result) return result;
    }
    throw new Error(`Timed out waiting until ${what}`);
  }

  async close() {
    this.api.close();
    await this.rig.close();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
