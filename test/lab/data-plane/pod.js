// What the lab's Pods run. It tells each client over TCP and UDP who answers, and from where the request came.
import dgram from 'node:dgram';
import net from 'node:net';

const PORT = 8080;
const answer = (client) => JSON.stringify({ app: process.env.APP, node: process.env.NODE_NAME, client });

net.createServer((socket) => socket.on('error', () => {}).end(answer(socket.remoteAddress))).listen(PORT, '0.0.0.0');
const udp = dgram.createSocket('udp4', (_, { address, port }) => udp.send(answer(address), port, address)).bind(PORT);
console.log('listening');
