import type { Cloud, CloudInput } from '../../model/cloud.js';
import { readConfig } from './config.js';
import { diagnose } from './diagnosis/index.js';
import { NovaInstances } from './instances.js';
import { OctaviaLoadBalancers } from './load-balancers/index.js';
import { novaPowerControl, novaPowerStates } from './power.js';
import { NeutronPublicAddresses } from './public-addresses.js';
import { NeutronRoutes } from './routes/index.js';
import { Session } from './session.js';
import { OpenStackDiscovery } from './discovery/index.js';

export function connect(input: CloudInput): Cloud {
  const config = readConfig(input);
  const session = new Session(config, input.clock);
  return {
    scope: () => session.scope(),
    logIn: () => session.identity(),
    isLoginAmbient: false,
    instances: new NovaInstances(session, config, input.clock),
    loadBalancers: config.loadBalancer.enabled ? new OctaviaLoadBalancers(session, config, input.clock) : undefined,
    powerStates: novaPowerStates(session, config.region),
    powerControl: novaPowerControl(session),
    publicAddresses: new NeutronPublicAddresses(session, config.region),
    routes: config.routerId ? new NeutronRoutes(session, config.routerId) : undefined,
    discovery: new OpenStackDiscovery(session, config),
    diagnose: (request) => diagnose({ session, config, request, now: input.clock.now() }),
    close: () => session.close(),
  };
}
