/** Every controller, one line each. docs/contributing/writing-a-controller.md says how to add one. */

export { addressPools } from './address-pools/definition.js';
export { apiFailover } from './api-failover/definition.js';
export { backendPruning } from './backend-pruning/definition.js';
export { drain } from './drain/definition.js';
export { fencing } from './fencing/definition.js';
export { kubeletCsr } from './kubelet-csr/definition.js';
export { nodeIpam } from './node-ipam/definition.js';
export { cloudNode, cloudNodeLifecycle } from './nodes/definition.js';
export { orphans } from './orphans/definition.js';
export { outOfService } from './out-of-service/definition.js';
export { route } from './routes/definition.js';
export { service } from './services/definition.js';
export { tagging } from './tagging/definition.js';
