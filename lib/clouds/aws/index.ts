import type { Cloud, CloudInput } from '../../model/cloud.js';
import { readConfig } from './config.js';
import { diagnose } from './diagnosis/index.js';
import { ec2InstanceTags } from './instance-tags.js';
import { Ec2Instances } from './instances.js';
import { ElasticLoadBalancers } from './load-balancers/index.js';
import { Network } from './network.js';
import { ec2Notices } from './notices/index.js';
import { ec2PowerControl, ec2PowerStates } from './power.js';
import { ElasticIps } from './public-addresses.js';
import { VpcRoutes } from './routes/index.js';
import { Session } from './session.js';
import { AwsDiscovery } from './discovery/index.js';

export function connect(input: CloudInput): Cloud {
  const config = readConfig(input);
  const session = new Session(config, input.clock);
  const network = new Network(session, config, input.clock);
  return {
    scope: () => session.scope(),
    logIn: () => session.account(),
    isLoginAmbient: true,
    instances: new Ec2Instances(session, network, config),
    instanceTags: ec2InstanceTags(session),
    loadBalancers: new ElasticLoadBalancers(session, network, config, input.clock),
    notices: ec2Notices(session, config.region),
    powerStates: ec2PowerStates(session, config.region),
    powerControl: ec2PowerControl(session),
    publicAddresses: new ElasticIps(session, config.region),
    routes: new VpcRoutes(session, network, config),
    discovery: new AwsDiscovery(session, network, config),
    diagnose: (request) => diagnose(request, { session, network, config, clock: input.clock }),
    close: () => session.close(),
  };
}
