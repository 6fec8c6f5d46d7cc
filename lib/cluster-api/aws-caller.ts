import { GetCallerIdentityCommand, STSClient, type STSClientConfig } from '@aws-sdk/client-sts';
import { keepAliveAgents } from '../http/agents.js';
import { SECOND } from '../model/clock.js';
import { codeOf } from '../model/errors.js';

const TIMEOUT_MS = 10 * SECOND;

/** Whose access keys these are. STS tells that to any keys, and they are used for nothing else. */
export async function callerArn(
  config: Pick<STSClientConfig, 'region' | 'endpoint' | 'credentials'>,
  origin: string,
): Promise<string> {
  const client = new STSClient({ ...config, requestHandler: keepAliveAgents() });
  try {
    const abortSignal = AbortSignal.timeout(TIMEOUT_MS);
    return (await client.send(new GetCallerIdentityCommand(), { abortSignal })).Arn ?? '';
  } catch (error) {
    // AWS's own message can quote the request.
    const cause = codeOf(error) ?? (error as Error).name;
    throw new Error(
      `STS did not name the account of the keys in ${origin} (${cause}). Check them, or give --set Global.RoleARN=ARN.`,
    );
  } finally {
    client.destroy();
  }
}
