import type { AwsWorld } from '../../../support/aws/world.js';
import { insist } from '../../result.js';
import { startExternal } from '../contenders.js';
import { isIsolated } from '../namespace.js';

/** For both sides. With a subnet in its config, upstream does not look for the instance that it runs on. */
export function configureForUpstream(world: AwsWorld, settings: Record<string, string>): void {
  world.configure({ SubnetID: world.ids.privateA, ...settings });
}

/** Every endpoint is the world's, and so is the proxy, which would catch a call to any other. */
export function startUpstream(binary: string, world: AwsWorld, flags: string[] = []) {
  insist(isIsolated(), 'upstream can reach nothing but loopback');
  const { url } = world.aws;
  const cluster = ['--kubeconfig', world.writeKubeconfig('admin'), '--cluster-name', world.clusterName];
  return startExternal(binary, [...cluster, ...world.cloudFlags, ...flags], {
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
    AWS_ENDPOINT_URL: url,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_EC2_METADATA_SERVICE_ENDPOINT: url,
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
  });
}
