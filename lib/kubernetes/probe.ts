import { lookup } from 'node:dns/promises';
import { isIP, isIPv6 } from 'node:net';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import { HttpClient } from '../http/client.js';
import { messageOf, RequestError } from '../model/errors.js';
import type { ProbeTarget, Readiness } from '../model/ports.js';
import type { KubernetesAccess } from './client.js';

/** A server that refuses us, or sheds load, is alive. */
const ALIVE = new Set([200, 401, 403, 429]);
const TURNED_AWAY = new Set(['ECONNREFUSED', 'ECONNRESET', 'EPIPE', 'EPROTO']);
/** OpenSSL's and Node's codes for a certificate that is not accepted. */
const BAD_CERTIFICATE = /CERT|SIGNATURE|ISSUER|_CA$/;

/**
 * Asks one API server, on a connection of its own: a kept one may lead to a former holder of the address. The
 * credentials are sent only to a server that the cluster's clients would accept, whatever the kubeconfig waives.
 */
export async function probe(
  access: KubernetesAccess,
  { ip, port, sharedIp, timeoutMs }: ProbeTarget,
): Promise<Readiness> {
  const name = access.tls.servername ?? hostOf(access);
  const fits = (_: string, certificate: PeerCertificate): Error | undefined => {
    const mismatch = checkServerIdentity(name, certificate);
    // An address in the kubeconfig may be one member's own, which the others' certificates do not have.
    return mismatch && isIP(name) ? checkServerIdentity(sharedIp, certificate) : mismatch;
  };
  const http = new HttpClient();
  try {
    const { status } = await http.send({
      peer: 'the API server',
      method: 'GET',
      url: new URL(`https://${isIPv6(ip) ? `[${ip}]` : ip}:${port}/readyz`),
      headers: access.headers,
      tls: { ...access.tls, servername: isIP(name) ? '' : name, rejectUnauthorized: true, checkServerIdentity: fits },
      proxy: access.proxy,
      timeoutMs,
    });
    return ALIVE.has(status) ? { state: 'ready' } : { state: 'failing', why: `it answered ${status}` };
  } catch (error) {
    const code = (error instanceof RequestError && error.failure.systemCode) || '';
    const state = TURNED_AWAY.has(code) ? 'failing' : BAD_CERTIFICATE.test(code) ? 'untrusted' : 'silent';
    return { state, why: messageOf(error) };
  } finally {
    http.close();
  }
}

export async function leadsTo(access: KubernetesAccess, ip: string): Promise<boolean> {
  const addresses = await lookup(hostOf(access), { all: true }).catch(() => []);
  return addresses.length > 0 && addresses.every(({ address }) => address === ip);
}

function hostOf({ server }: KubernetesAccess): string {
  return new URL(server).hostname.replace(/^\[|\]$/g, '');
}
