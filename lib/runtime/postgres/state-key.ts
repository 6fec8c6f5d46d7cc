import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { ConfigError } from '../../model/errors.js';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** OUTRIGGER_STATE_KEY. What it makes is a stored format. */
export class StateKey {
  /** Tells keys apart, and says nothing else of them. */
  readonly fingerprint: string;
  readonly #cipherKey: Buffer;

  constructor(hex: string | undefined) {
    if (!hex || !/^[\da-f]{64}$/i.test(hex)) {
      throw new ConfigError(
        `OUTRIGGER_STATE_KEY is ${hex ? 'not 64 hex digits' : 'not set'}. Set it to the key that encrypts the credentials in the database. For a new database, make one with "openssl rand -hex 32".`,
      );
    }
    const derive = (use: string): Buffer => Buffer.from(hkdfSync('sha256', Buffer.from(hex, 'hex'), '', use, 32));
    this.fingerprint = derive('outrigger fingerprint').toString('hex');
    this.#cipherKey = derive('outrigger secrets');
  }

  /** The name is authenticated too, so one cluster's credentials cannot be passed off as another's. */
  encrypt(name: string, text: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.#cipherKey, nonce).setAAD(Buffer.from(name));
    return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
  }

  /** Undefined unless it is what this key made for that name. */
  decrypt(name: string, encrypted: Buffer): string | undefined {
    try {
      const nonce = encrypted.subarray(0, NONCE_BYTES);
      const decipher = createDecipheriv(CIPHER, this.#cipherKey, nonce, { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(name)).setAuthTag(encrypted.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(encrypted.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }
}
