import fs from 'node:fs';
import path from 'node:path';
import pg from 'pg';
import { loopbackCertificate } from '../sandbox/certificate.js';
import { condaProgram } from './install/conda.js';
import { runCommand } from './run/command.js';
import { Daemon } from './run/daemon.js';
import { runFolder } from './run/folder.js';
import { claimPort, isListening } from './run/ports.js';
import { waitUntil } from './run/wait.js';

/** It has signs that a URL must encode, and tests look for its first word in all output. */
export const PASSWORD = 'hunter2/@#?% x';
const ENCODED = encodeURIComponent(PASSWORD);
/** PostgreSQL refuses to run as root. It keeps the one right to read, since the cache is usually in root's home. */
const AS_NOBODY = [
  '--reuid=nobody',
  '--regid=nogroup',
  '--clear-groups',
  '--securebits=+no_setuid_fixup',
  '--inh-caps=+dac_read_search',
  '--ambient-caps=+dac_read_search',
];
const isRoot = process.getuid?.() === 0;

export type LabPostgres = Awaited<ReturnType<typeof startPostgres>>;

/** An empty server that asks for passwords. Its collation is a language's, as most servers' is. */
export async function startPostgres() {
  const port = await claimPort();
  const folder = runFolder(`postgres-${port}`);
  const data = path.join(folder, 'data');
  const program = (name: string) => [...(isRoot ? AS_NOBODY : []), condaProgram('postgres', name)];
  fs.mkdirSync(data, { recursive: true });
  fs.writeFileSync(path.join(folder, 'password'), PASSWORD);
  const { cert, key } = await loopbackCertificate();
  const [certFile, keyFile] = [path.join(folder, 'tls.crt'), path.join(folder, 'tls.key')];
  fs.writeFileSync(certFile, cert);
  fs.writeFileSync(keyFile, key, { mode: 0o600 });
  if (isRoot) runCommand('chown', ['nobody:', data, keyFile]);
  const locale = ['--encoding=UTF8', '--locale=C', '--locale-provider=icu', '--icu-locale=en-US'];
  const login = ['--username=admin', '--auth=scram-sha-256', '--pwfile=password'];
  runCommand('setpriv', [...program('initdb'), '--no-sync', ...locale, ...login, data], { cwd: folder, stdio: 'pipe' });

  const urlOf = (database: string, user = 'outrigger') => `postgres://${user}:${ENCODED}@127.0.0.1:${port}/${database}`;
  async function sql(database: string, text: string) {
    const client = new pg.Client(urlOf(database, 'admin'));
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }
  let daemon: Daemon;
  async function resume() {
    const settings = [`--port=${port}`, '--listen_addresses=127.0.0.1', '--unix_socket_directories='];
    settings.push('--ssl=on', `--ssl_cert_file=${certFile}`, `--ssl_key_file=${keyFile}`);
    // Commands that run inside jest leave their connections to time out.
    settings.push('--max_connections=400');
    // A busy disk could otherwise hold a commit for longer than a query may take.
    settings.push('--fsync=off');
    daemon = new Daemon('/usr/bin/setpriv', [...program('postgres'), '-D', data, ...settings], `${folder}.log`);
    await daemon.waitUntilReady(() => sql('postgres', 'SELECT').then(Boolean, () => false));
  }
  /** By its own fast shutdown, which ends the connections and frees its shared memory. */
  async function suspend() {
    const pidFile = path.join(data, 'postmaster.pid');
    if (await isListening(port)) process.kill(Number.parseInt(fs.readFileSync(pidFile, 'utf8')), 'SIGINT');
    await waitUntil('PostgreSQL has stopped', () => !fs.existsSync(pidFile));
    await daemon.stop();
  }
  await resume();
  await sql('postgres', `CREATE ROLE outrigger LOGIN PASSWORD '${PASSWORD}'`);

  let databases = 0;
  return {
    port,
    certFile,
    suspend,
    resume,
    close: suspend,
    /** Its owner has no other right. `sql` runs as the superuser. */
    async createDatabase(options = '') {
      const name = `fleet${++databases}`;
      await sql('postgres', `CREATE DATABASE ${name} OWNER outrigger ${options}`);
      return { name, url: urlOf(name), sql: (text: string) => sql(name, text) };
    },
  };
}
