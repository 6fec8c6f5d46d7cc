// Usage: node client.js PORT_CLAIMS_FOLDER PROTOCOL FROM HOST PORT (COUNT | steady)
// Sends COUNT requests, or twenty a second until its input closes. Each has a connection of its own and is never
// repeated. Prints the answers as JSON, with null for each that was lost.
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

// TCP would send a lost SYN again after a second, and hide the loss.
const HANDSHAKE_MS = 950;
const PATIENCE_MS = 3000;
const BLOCK = 40;
const [claims, protocol, localAddress, host, port, count] = process.argv.slice(2);

/** The switch drops a request whose port was last used by a connection that it has not quite forgotten. */
function* unusedPorts() {
  for (let block = 1024; block + BLOCK <= 65536; block += BLOCK) {
    if (!fs.mkdirSync(path.join(claims, String(block)), { recursive: true })) continue;
    for (let offset = 0; offset < BLOCK; offset++) yield block + offset;
  }
  throw new Error('The clients have used every port: start the lab again');
}

function overTcp(localPort, signal) {
  const socket = net.connect({ host, port, localAddress, localPort, signal, timeout: HANDSHAKE_MS });
  socket.once('timeout', () => socket.connecting && socket.destroy(new Error('The SYN was lost')));
  return json(socket);
}

async function overUdp(localPort, signal) {
  const socket = dgram.createSocket({ type: 'udp4', signal });
  socket.bind(localPort, localAddress, () => socket.connect(port, host, () => socket.send('?')));
  return JSON.parse((await once(socket, 'message', { signal }))[0]);
}

const over = protocol === 'UDP' ? overUdp : overTcp;
const ports = unusedPorts();

const isSteady = count === 'steady';
if (isSteady) process.stdin.resume();
const requests = [];
while (isSteady ? !process.stdin.readableEnded : requests.length < Number(count)) {
  requests.push(over(ports.next().value, AbortSignal.timeout(PATIENCE_MS)).catch(() => null));
  await sleep(isSteady ? 50 : 15);
}
console.log(JSON.stringify(await Promise.all(requests)));
