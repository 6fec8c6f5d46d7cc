// One hypervisor's Open vSwitch, and OVN. The switch runs in user space, so it needs no kernel module.
import fs from 'node:fs';
import { runFolder } from '../run/folder.js';
import { addNamespace, ip, programVariables, runIn, startIn, unpacked } from './programs.js';

const SWITCH = 'switch';
const SCHEMAS = { db: 'openvswitch/vswitch', nb: 'ovn/ovn-nb', sb: 'ovn/ovn-sb' };

export const ovnFolder = (...parts: string[]) => runFolder('ovn', ...parts);
const socketOf = (database: string) => `unix:${ovnFolder(`${database}.sock`)}`;

function variables(): Record<string, string> {
  const folders = ['OVS_RUNDIR', 'OVN_RUNDIR', 'OVS_SYSCONFDIR', 'OVN_SYSCONFDIR'];
  return Object.fromEntries(folders.map((name) => [name, ovnFolder()]));
}

function start(name: string, ...argv: string[]) {
  return startIn(SWITCH, argv, ovnFolder(`${name}.log`), variables());
}

function vsctl(command: string): void {
  runIn(SWITCH, ['ovs-vsctl', '--timeout=60', ...command.split(' ')], variables());
}

/**
 * Open vSwitch 3.1.0 aborts when a connection with a NAT that changes nothing has expired and its ports are used again.
 * OVN gives every connection such a NAT, unless the switch lacks the table in which it would offer that.
 */
function withoutCapabilities(schemaFile: string): string {
  const schema = JSON.parse(fs.readFileSync(schemaFile, 'utf8'));
  delete schema.tables.Datapath;
  delete schema.tables.Open_vSwitch?.columns.datapaths;
  return JSON.stringify(schema);
}

export async function startSwitch(): Promise<void> {
  addNamespace(SWITCH);
  fs.mkdirSync(ovnFolder());
  for (const [name, schema] of Object.entries(SCHEMAS)) {
    const file = ovnFolder(`${name}.db`);
    const schemaFile = ovnFolder(`${name}.ovsschema`);
    fs.writeFileSync(schemaFile, withoutCapabilities(unpacked('usr/share', `${schema}.ovsschema`)));
    runIn(SWITCH, ['ovsdb-tool', 'create', file, schemaFile]);
    const server = start(name, 'ovsdb-server', file, `--remote=p${socketOf(name)}`);
    await server.waitUntilReady(() => fs.existsSync(ovnFolder(`${name}.sock`)));
  }
  const chassis = {
    // Nova's host has this name, and Neutron binds a port only to the chassis of its host.
    hostname: 'lab',
    'system-id': 'lab',
    'ovn-remote': socketOf('sb'),
    'ovn-encap-type': 'geneve',
    'ovn-encap-ip': '127.0.0.1',
    'ovn-bridge-datapath-type': 'netdev',
    'ovn-bridge-mappings': 'uplink:br-ex',
    'ovn-cms-options': 'enable-chassis-as-gw',
  };
  vsctl('--no-wait init');
  for (const [key, value] of Object.entries(chassis))
    vsctl(`--no-wait set Open_vSwitch . external_ids:${key}=${value}`);
  // It forwards every packet, so a busy machine must not keep it waiting.
  start('vswitchd', 'nice', '--adjustment=-10', 'ovs-vswitchd', '--disable-system', '--pidfile');
  vsctl('add-br br-int -- set Bridge br-int datapath_type=netdev fail_mode=secure');
  vsctl('add-br br-ex -- set Bridge br-ex datapath_type=netdev');
  start('northd', 'ovn-northd', `--ovnnb-db=${socketOf('nb')}`, `--ovnsb-db=${socketOf('sb')}`);
  start('controller', 'ovn-controller');
  // Neutron runs this to have OVN forget where a floating IP was.
  const client = `#!/bin/sh\nLD_LIBRARY_PATH='${programVariables().LD_LIBRARY_PATH}' exec '${unpacked('usr/bin/ovsdb-client')}' "$@"\n`;
  fs.writeFileSync(ovnFolder('ovsdb-client'), client, { mode: 0o755 });
}

/** Gives a namespace the device `eth0`, whose other end is the switch's `socket`. */
function layCable(namespace: string, socket: string): void {
  ip(namespace, `link add eth0 type veth peer name ${socket} netns ${SWITCH}`);
  // A switch in user space would forward packets whose checksums were left to the hardware.
  runIn(namespace, ['ethtool', '--offload', 'eth0', 'tx', 'off']);
  ip(SWITCH, `link set ${socket} up`);
}

/** Outside the cloud, on the wire of its external network. */
export function plugIntoUplink(namespace: string): void {
  layCable(namespace, 'uplink');
  vsctl('add-port br-ex uplink');
}

const tapOf = (portId: string) => `tap${portId.slice(0, 11)}`;

/** What Nova's hypervisor driver does for a Neutron port. */
export function plugIntoPort(namespace: string, portId: string): void {
  const tap = tapOf(portId);
  layCable(namespace, tap);
  vsctl(`add-port br-int ${tap} -- set Interface ${tap} external_ids:iface-id=${portId}`);
}

export function unplug(portId: string): void {
  vsctl(`del-port ${tapOf(portId)}`);
  ip(SWITCH, `link delete ${tapOf(portId)}`);
}
