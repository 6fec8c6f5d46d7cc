import { isObject } from '../json.js';
import type { Request } from '../router.js';
import { armError } from './errors.js';
import { lower, nameOf, typeOf } from './state.js';

/** A role, assigned at a scope. The scope '' covers every subscription. */
export interface Assignment {
  scope: string;
  actions: string[];
  notActions?: string[];
}

const VERBS: Record<string, string> = { GET: 'read', PUT: 'write', DELETE: 'delete', POST: 'action' };

/** A write also needs a right on whatever its body refers to, by these keys. */
const LINKS: Record<string, string> = {
  publicIPAddress: 'publicIPAddresses/join',
  publicIPPrefix: 'publicIPPrefixes/join',
  subnet: 'virtualNetworks/subnets/join',
  virtualNetwork: 'virtualNetworks/joinLoadBalancer',
  loadBalancerBackendAddressPools: 'loadBalancers/backendAddressPools/join',
  loadBalancerInboundNatRules: 'loadBalancers/inboundNatRules/join',
  loadBalancerInboundNatPools: 'loadBalancers/inboundNatPools/join',
  loadBalancerFrontendIpConfigurations: 'loadBalancers/frontendIPConfigurations/join',
  applicationSecurityGroups: 'applicationSecurityGroups/joinIpConfiguration',
  networkSecurityGroup: 'networkSecurityGroups/join',
  routeTable: 'routeTables/join',
  natGateway: 'natGateways/join',
  sourceApplicationSecurityGroups: 'applicationSecurityGroups/joinNetworkSecurityRule',
  destinationApplicationSecurityGroups: 'applicationSecurityGroups/joinNetworkSecurityRule',
  serviceEndpointPolicies: 'serviceEndpointPolicies/join',
  networkIntentPolicies: 'networkIntentPolicies/join',
  pool: 'networkManagers/ipamPools/associateResourcesToPool',
  healthProbe: 'loadBalancers/probes/join',
  applicationGatewayBackendAddressPools: 'applicationGateways/backendAddressPools/join',
  ddosProtectionPlan: 'ddosProtectionPlans/join',
  gatewayLoadBalancer: 'loadBalancers/frontendIPConfigurations/join',
};

/** Azure's role-based access control. */
export class Authorization {
  assignments: Assignment[] = [{ scope: '', actions: ['*'] }];
  /** The actions of refused requests that no assignment has at any scope. */
  readonly neverGranted = new Set<string>();

  check({ method, body }: Request, id: string): void {
    this.demand(`${resourceTypeOf(id)}/${VERBS[method]}`, id, 'AuthorizationFailed');
    for (const link of linksIn(body))
      this.demand(`Microsoft.Network/${link.action}/action`, link.id, 'LinkedAuthorizationFailed');
  }

  permissionsAt(scope: string) {
    return this.assignments
      .filter((assignment) => `${lower(scope)}/`.startsWith(`${lower(assignment.scope)}/`))
      .map(({ actions, notActions = [] }) => ({ actions, notActions, dataActions: [], notDataActions: [] }));
  }

  private demand(action: string, scope: string, code: string): void {
    const matches = (pattern: string) => new RegExp(`^${pattern.replaceAll('*', '.*')}$`, 'i').test(action);
    const allows = ({ actions, notActions = [] }: Omit<Assignment, 'scope'>) =>
      actions.some(matches) && !notActions.some(matches);
    if (this.permissionsAt(scope).some(allows)) return;
    if (!this.assignments.some(allows)) this.neverGranted.add(action);
    throw armError(
      403,
      code,
      `The client does not have authorization to perform action '${action}' over scope '${scope}'.`,
    );
  }
}

function resourceTypeOf(id: string): string {
  const namespace = id.split('/providers/').at(-1)!.split('/')[0];
  if (namespace === nameOf(id)) return 'Microsoft.Resources/subscriptions/providers';
  if (namespace === 'Microsoft.Authorization') return `${namespace}/${nameOf(id)}`;
  if (id.includes('/operations/')) return `${namespace}/locations/operations`;
  return `${namespace}/${/resourceGroups/i.test(id) ? typeOf(id) : nameOf(id)}`;
}

function linksIn(value: unknown): { action: string; id: string }[] {
  if (Array.isArray(value)) return value.flatMap(linksIn);
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    LINKS[key]
      ? [child].flat().map((each) => ({ action: LINKS[key]!, id: (each as { id: string }).id }))
      : linksIn(child),
  );
}
