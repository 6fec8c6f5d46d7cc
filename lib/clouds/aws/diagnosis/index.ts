import type { Clock } from '../../../model/clock.js';
import type { DiagnosisRequest, Finding } from '../../../model/diagnosis.js';
import type { Config } from '../config.js';
import type { Network } from '../network.js';
import type { Session } from '../session.js';
import { checkCredentials } from './credentials.js';
import { checkFencing } from './fencing.js';
import { checkLifecycleHook } from './lifecycle-hook.js';
import { checkPermissions } from './permissions.js';
import { checkSettings, readSetup } from './settings.js';

export async function diagnose(
  request: DiagnosisRequest,
  { session, network, config, clock }: { session: Session; network: Network; config: Config; clock: Clock },
): Promise<Finding[]> {
  const credentials = await checkCredentials(session, config, clock.now());
  // Every other check would fail for the same reason.
  if (credentials.some(({ status }) => status === 'failed')) return credentials;
  const setup = await readSetup(session, network, config);
  const { machines } = setup;
  return [
    ...credentials,
    ...(await checkPermissions(request, setup, session, config)),
    ...checkSettings(request, setup, config),
    ...(request.needs.includes('powerControl') && machines.status === 'fulfilled' ? checkFencing(machines.value) : []),
    ...(request.lifecycleHook && machines.status === 'fulfilled'
      ? await checkLifecycleHook(request.lifecycleHook, machines.value, session)
      : []),
  ];
}
