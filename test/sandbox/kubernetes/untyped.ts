import { z } from 'zod';
import type { Reply } from '../router.js';
import { DNS_SUBDOMAIN, metadataSchema } from './metadata.js';
import type { Resource } from './resource.js';
import { failure } from './status.js';

export const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const RBAC = 'rbac.authorization.k8s.io/v1';

const schema = z.looseObject({ metadata: metadataSchema }).transform(({ kind: _, apiVersion: __, ...rest }) => rest);

function untyped(apiVersion: string, kind: string, namespaced = true, plural = `${kind.toLowerCase()}s`): Resource {
  return { apiVersion, kind, plural, namespaced, schema, namePattern: DNS_SUBDOMAIN };
}

/** Kinds that are stored as they are sent, and have no effect. */
export const UNTYPED = [
  ...['Secret', 'ConfigMap', 'ServiceAccount'].map((kind) => untyped('v1', kind)),
  ...['DaemonSet', 'Deployment'].map((kind) => untyped('apps/v1', kind)),
  ...['Role', 'RoleBinding'].flatMap((kind) => [untyped(RBAC, kind), untyped(RBAC, `Cluster${kind}`, false)]),
];

/** One for each version that a CustomResourceDefinition serves. Its schema is not enforced. */
export function customResourcesOf(definition): Resource[] {
  const { group, names, scope, versions } = definition.spec;
  return versions
    .filter(({ served }) => served)
    .map(({ name, subresources }) => ({
      ...untyped(`${group}/${name}`, names.kind, scope === 'Namespaced', names.plural),
      hasStatus: subresources?.status !== undefined,
    }));
}

/** `/apis`, or one version of a group. Only custom resources are listed. */
export function discovery(resources: Resource[], group?: string, version?: string): Reply {
  if (group === undefined) {
    const served = [...new Set(resources.map(({ apiVersion }) => apiVersion))].map((each) => each.split('/'));
    const groups = [...new Set(served.map(([name]) => name))].map((name) => ({
      name,
      versions: served.flatMap(([other, version]) => (other === name ? { version } : [])),
    }));
    return { status: 200, body: { kind: 'APIGroupList', groups } };
  }
  const listed = resources
    .filter(({ apiVersion }) => apiVersion === `${group}/${version}`)
    .flatMap(({ plural, kind, hasStatus }) =>
      [plural, ...(hasStatus ? [`${plural}/status`] : [])].map((name) => ({ name, kind })),
    );
  if (listed.length === 0) throw failure(404, 'NotFound', 'the server could not find the requested resource', {});
  return { status: 200, body: { kind: 'APIResourceList', resources: listed } };
}
