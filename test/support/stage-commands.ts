import { STAGE } from './aws-services.js';
import { closing } from './closing.js';
import { TOKEN } from './register.js';
import { type StageOptions, startStage } from './stage.js';
import type { World } from './world.js';

/** A stage that commands in this process find with --stage, until the test ends. */
export async function useStage(options?: StageOptions) {
  const stage = closing(await startStage(options));
  Object.assign(process.env, stage.env);
  closing({ close: () => Object.keys(stage.env).forEach((name) => delete process.env[name]) });
  return stage;
}

/** Runs a command on the world's cluster as the stage has it registered, with JSON output. */
export function onStage(world: World, ...argv: string[]) {
  return world.cli([...argv, '--stage', STAGE, '--cluster', world.clusterName, '-o', 'json']);
}

export function addToStage(world: World, env: Record<string, string> = {}, ...flags: string[]) {
  const argv = ['cluster', 'add', world.clusterName, '--stage', STAGE, '--mode', 'sole', ...world.clusterFlags];
  return world.cli([...argv, ...flags], { env: { OUTRIGGER_WEBHOOK_TOKEN: TOKEN, ...env } });
}
