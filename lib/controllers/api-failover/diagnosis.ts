import type { Cluster } from '../../model/cluster.js';
import type { Finding } from '../../model/diagnosis.js';
import { IGNORE_ANNOTATION, type Node, NODE_IP_ANNOTATION } from '../../model/objects.js';
import { CONTROL_PLANE_LABEL } from '../shared/nodes.js';
import { obstacleOf, whyNot } from './candidates.js';
import { whereItIs } from './custody.js';
import type { FailoverSettings } from './definition.js';
import { CONTROL_PLANE_NODES, type Member, membersAmong } from './members.js';
import { holderAmong, type MemberState } from './observed.js';
import { readMembers } from './readings.js';

const check = 'API failover';
const CLUSTER_API_MACHINE = 'cluster.x-k8s.io/machine';

/** For `doctor`: the set-ups in which the address would not move when it has to. */
export async function diagnoseFailover(cluster: Cluster, settings: FailoverSettings): Promise<Finding[]> {
  const { kubernetes: api, cloud } = cluster;
  const { publicAddresses: addresses, powerStates } = cloud;
  if (!addresses || !powerStates) return [];
  const ip = settings.apiAddress;
  const [nodes, found] = await Promise.all([api.list(CONTROL_PLANE_NODES), addresses.find(ip)]);
  if (!found) {
    const message = `The cloud has no address ${ip} in this account or project.`;
    return [
      { check, status: 'failed', message, fix: "Give --api-address the API server's floating IP or Elastic IP." },
    ];
  }
  const members = membersAmong(nodes, ip, addresses);
  const place = { address: found.holder, members, memory: { of: '', requests: [], moves: [] } };
  const holder = holderAmong(place);
  const sources = { api, addresses, settings, power: powerStates.read.bind(powerStates) };
  const states = await readMembers(sources, members, holder?.instance);
  const others = states.filter(({ member }) => member !== holder);
  const findings = [
    ...(holder ? [] : [notOurs(`${ip} is ${whereItIs(place)}`, found.holder.state === 'other')]),
    ...successors(members, others),
    ...annotations(members, holder),
    ...probes(states, settings),
    ...((await api.leadsTo(ip)) ? [] : [otherServer(ip)]),
    ...clusterApi(nodes, ip),
  ];
  const takers = others.filter((each) => obstacleOf(each) === undefined).map(({ member }) => member.nodeName);
  const message = `${ip} is ${whereItIs(place)}, and could move to ${takers.join(' or ')}.`;
  return holder && takers.length > 0 ? [{ check, status: 'ok', message }, ...findings] : findings;
}

function warning(message: string, fix: string): Finding {
  return { check, status: 'warning', message, fix };
}

function notOurs(where: string, isNoMachine: boolean): Finding {
  const aside = isNoMachine ? ' API servers behind a load balancer need no api-failover.' : '';
  return warning(
    `${where}, so it is never moved.`,
    `Attach it to a control-plane Node, or correct --api-address.${aside}`,
  );
}

function successors(members: Member[], others: MemberState[]): Finding[] {
  if (members.length < 2) {
    const message = `${members.length === 0 ? 'No Node' : 'Only one Node'} has the label ${CONTROL_PLANE_LABEL} and an instance in this cloud, so the address has nowhere to go.`;
    return [warning(message, 'Run three control-plane Nodes, so that etcd also survives the loss of one.')];
  }
  const unable = others.filter((each) => obstacleOf(each) !== undefined);
  if (unable.length === 0) return [];
  const who = unable.length === others.length ? 'No other control-plane Node can' : 'Some control-plane Nodes cannot';
  const fix = 'Keep each control-plane Node running, with no public address of its own.';
  return [warning(`${who} take the address. ${whyNot(unable)}`, fix)];
}

function annotations(members: Member[], holder: Member | undefined): Finding[] {
  const pinning = members.flatMap(({ nodeName, pinsAddress }) => {
    const message = `Node ${nodeName} names the address in ${NODE_IP_ANNOTATION}, so it is never moved.`;
    return pinsAddress ? [warning(message, 'Give that kubelet its private address as --node-ip.')] : [];
  });
  const message = `Its holder, Node ${holder?.nodeName}, has the annotation ${IGNORE_ANNOTATION}, so it is never moved.`;
  return holder?.isIgnored ? [...pinning, warning(message, 'Remove the annotation.')] : pinning;
}

function probes(states: MemberState[], { apiProbePort, apiAddress }: FailoverSettings): Finding[] {
  const fixes = {
    silent: `Give Outrigger a route to port ${apiProbePort} of each control-plane Node's InternalIP, or leave out --api-probe-port.`,
    failing: "Check that Node's API server, and that --api-probe-port is its port.",
    untrusted: `Give the kubeconfig the cluster's certificate authority, and put its server's name or ${apiAddress} in every API server's certificate (kubeadm's certSANs).`,
  };
  return states.flatMap(({ member, probe }) =>
    probe && probe.state !== 'ready'
      ? [warning(`Node ${member.nodeName} does not pass /readyz: ${probe.why}.`, fixes[probe.state])]
      : [],
  );
}

function otherServer(ip: string): Finding {
  return warning(
    `The kubeconfig's server is not ${ip}, so Outrigger may stay cut off from the cluster after a move.`,
    `Use a kubeconfig whose server is ${ip}, or a name for it, unless its server survives the loss of any one Node.`,
  );
}

/** The field is in the management cluster, so it cannot be checked from here. */
function clusterApi(nodes: Node[], ip: string): Finding[] {
  const isManaged = nodes.some(
    ({ metadata, spec }) => metadata.annotations?.[CLUSTER_API_MACHINE] && spec.providerID?.startsWith('openstack:'),
  );
  const message = `Cluster API manages the control-plane Nodes. Its OpenStack provider deletes a machine's floating IPs with it, unless the OpenStackCluster names the address.`;
  const fix = `Make sure that the OpenStackCluster has spec.apiServer.floatingIP: ${ip} (in v1beta1, spec.apiServerFloatingIP).`;
  return isManaged ? [warning(message, fix)] : [];
}
