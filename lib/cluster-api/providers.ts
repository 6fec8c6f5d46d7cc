import { awsSetup } from './aws.js';
import { azureSetup } from './azure.js';
import type { CloudSetup, SetupRequest } from './cloud-setup.js';
import type { Provider } from './clusters.js';
import { openStackSetup } from './openstack.js';

export const SETUPS: Record<Provider, (request: SetupRequest) => Promise<CloudSetup>> = {
  aws: awsSetup,
  azure: azureSetup,
  openstack: openStackSetup,
};
