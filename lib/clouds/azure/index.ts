import type { Cloud, CloudInput } from '../../model/cloud.js';
import { ArmClient } from './arm/client.js';
import { readConfig } from './config.js';
import { diagnose } from './diagnosis/index.js';
import { AzureDiscovery } from './discovery/index.js';
import { AzureInstances } from './instances.js';
import { AzureLoadBalancers } from './load-balancers/index.js';
import { azurePowerControl, azurePowerStates } from './power.js';
import { AzurePublicAddresses } from './public-addresses.js';
import { AzureRoutes } from './routes/index.js';
import { routeTableId } from './routes/plan/index.js';

export function connect(input: CloudInput): Cloud {
  const config = readConfig(input);
  const arm = new ArmClient(config, input);
  const { resourceGroup, location: region } = config;
  const account = config.subscriptionId.toLowerCase();
  const description = `the Azure subscription ${account}, group ${resourceGroup}, region ${region}`;
  const tableId = routeTableId(config);
  return {
    scope: () => Promise.resolve({ account, region, resourceGroup, description }),
    logIn: () => arm.login.token(),
    isLoginAmbient: !['client secret', 'certificate'].includes(arm.login.credential.kind),
    instances: new AzureInstances(arm, config),
    loadBalancers: new AzureLoadBalancers(arm, config),
    powerStates: azurePowerStates(arm, account),
    powerControl: azurePowerControl(arm),
    publicAddresses: new AzurePublicAddresses(arm, config),
    routes: tableId ? new AzureRoutes(arm, config, tableId) : undefined,
    discovery: new AzureDiscovery(arm, config),
    diagnose: (request) => diagnose(arm, config, request),
    close: () => arm.close(),
  };
}
