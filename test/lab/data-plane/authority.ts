import fs from 'node:fs';
import path from 'node:path';
import { runCommand } from '../run/command.js';

export interface KeyPair {
  certFile: string;
  keyFile: string;
}

/** A cluster's certificate authority. */
export class Authority {
  readonly #folder: string;
  readonly own: KeyPair;

  constructor(folder: string) {
    this.#folder = folder;
    this.own = this.#create('/CN=lab', []);
  }

  /** For a subject such as `/O=GROUP/CN=USER`. A server's also names the address that it is reached at. */
  issue(subject: string, ip?: string): KeyPair {
    const { certFile, keyFile } = this.own;
    const extensions = ['basicConstraints=CA:FALSE', ...(ip ? [`subjectAltName=IP:${ip}`] : [])];
    return this.#create(subject, [
      '-CA',
      certFile,
      '-CAkey',
      keyFile,
      ...extensions.flatMap((each) => ['-addext', each]),
    ]);
  }

  #create(subject: string, more: string[]): KeyPair {
    const folder = fs.mkdtempSync(path.join(this.#folder, 'pki-'));
    const [certFile, keyFile] = [path.join(folder, 'tls.crt'), path.join(folder, 'tls.key')];
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', keyFile];
    runCommand('openssl', ['req', '-x509', '-subj', subject, ...key, ...more, '-out', certFile], { stdio: 'pipe' });
    return { certFile, keyFile };
  }
}
