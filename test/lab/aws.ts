import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { actionOf } from '../support/aws/actions.js';
import type { AwsServer, LoggedRequest } from '../support/servers.js';
import { condaProgram } from './install/conda.js';
import { repairAnswer, repairRequest, signedFor } from './moto-repairs.js';
import { Daemon } from './run/daemon.js';
import { runFolder } from './run/folder.js';
import { claimPort, isListening } from './run/ports.js';

export async function startBareMoto(settings: Record<string, string> = {}) {
  const port = await claimPort();
  const env = { AWS_EC2_METADATA_DISABLED: 'true', MOTO_EC2_LOAD_DEFAULT_AMIS: 'false', ...settings };
  const args = ['-H', '127.0.0.1', '-p', String(port)];
  const moto = new Daemon(condaProgram('moto', 'moto_server'), args, runFolder(`moto-${port}.log`), env);
  await moto.waitUntilReady(() => isListening(port));
  return { port, url: `http://127.0.0.1:${port}`, close: () => moto.stop() };
}

/** An empty moto, behind a relay that repairs it and logs each action, since moto's own log has only `POST /`. */
export async function startMoto(): Promise<AwsServer & { close(): Promise<void> }> {
  const { port, url, close } = await startBareMoto();
  const log: LoggedRequest[] = [];
  async function forward(request: http.IncomingMessage, response: http.ServerResponse) {
    const { method = 'POST', url: path } = request;
    const body = repairRequest(await text(request));
    const headers = { ...request.headers, 'content-length': Buffer.byteLength(body) };
    const outgoing = http.request({ host: '127.0.0.1', port, method, path, headers, agent: false }).end(body);
    const [reply] = await once(outgoing, 'response');
    log.push({
      service: 'aws',
      method,
      path: actionOf(body),
      agent: headers['user-agent'] ?? '',
      status: reply.statusCode,
    });
    const given = await text(reply);
    const answer = reply.statusCode === 200 ? await repairAnswer(url, body, given) : given;
    response.writeHead(reply.statusCode, { ...reply.headers, 'content-length': Buffer.byteLength(answer) }).end(answer);
  }
  const relay = http.createServer(
    (request, response) => void forward(request, response).catch(() => response.destroy()),
  );
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    region: 'us-east-1',
    certificate: await requestCertificate(port),
    requests: () => [...log],
    close() {
      relay.close().closeAllConnections();
      return close();
    },
  };
}

async function requestCertificate(port: number): Promise<string> {
  const reply = await fetch(`http://127.0.0.1:${port}`, {
    method: 'POST',
    headers: {
      'x-amz-target': 'CertificateManager.RequestCertificate',
      authorization: signedFor('acm'),
    },
    body: JSON.stringify({ DomainName: 'example.test' }),
  });
  return JSON.parse(await reply.text()).CertificateArn;
}
