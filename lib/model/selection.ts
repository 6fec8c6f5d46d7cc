import { CAPABILITIES, type Cloud } from './cloud.js';
import type { ClusterSettings } from './cluster.js';
import { defaultsOf, type Values } from './declarations.js';
import type { ControllerDefinition, Settings, Watch } from './definition.js';
import type { WorkQueue } from './work-queue.js';
import { ConfigError } from './errors.js';

/** What decides which controllers a cluster has. Without a provider, `*` means those of every cloud. */
export interface Configured {
  provider?: string;
  settings: ClusterSettings;
}

type Definitions = readonly ControllerDefinition[];

/** A cluster that is stored without a list has the default controllers, and tagging if it has tags. */
export function controllerListOf({ controllers, instanceTags }: ClusterSettings): string[] {
  return controllers ?? (instanceTags ? ['*', 'tagging'] : ['*']);
}

export function settingsOf<Declared extends Settings>(
  { settings: declared }: { settings: Declared },
  given: ClusterSettings,
): Values<Declared> {
  const defaults = Object.entries(defaultsOf(declared));
  return Object.fromEntries(defaults.map(([key, fallback]) => [key, given[key] ?? fallback])) as Values<Declared>;
}

export function isDefault({ enabledByDefault }: ControllerDefinition, provider = ''): boolean {
  return typeof enabledByDefault === 'boolean' ? enabledByDefault : enabledByDefault.includes(provider);
}

/** Those that a list of `*`, `name` and `-name` stands for. As upstream has it, the first mention decides. */
export function selectedBy(all: Definitions, list: string[], provider?: string): ControllerDefinition[] {
  function isSelected(definition: ControllerDefinition): boolean {
    const { name } = definition;
    const mention = list.find((entry) => entry === name || entry === `-${name}`);
    if (mention !== undefined) return mention === name;
    if (list.includes('*') && isDefault(definition, provider)) return true;
    return all.some((other) => other.implies?.includes(name) && isSelected(other));
  }
  return all.filter(isSelected);
}

/** Those that are selected and have something to do. */
export function enabledControllers(all: Definitions, { provider, settings }: Configured): ControllerDefinition[] {
  return selectedBy(all, controllerListOf(settings), provider).filter(
    (definition) => !definition.isIdle?.(settingsOf(definition, settings)),
  );
}

export function isSupported({ needs }: ControllerDefinition, cloud: Cloud): boolean {
  return needs.every((capability) => cloud[capability] !== undefined);
}

/** One that `*` stands for is only left out. One that a user has asked for must not fail in silence. */
export function refuseUnsupported(all: Definitions, cluster: Required<Configured> & { cloud: Cloud }): void {
  const { provider, settings, cloud } = cluster;
  for (const { name, refusedOn } of enabledControllers(all, cluster)) {
    const why = refusedOn?.[provider];
    if (why) throw new ConfigError(`${provider} has no ${name} controller: ${why}. Remove ${name} from --controllers.`);
  }
  const unsupported = enabledControllers(all, cluster).find(
    (each) => controllerListOf(settings).includes(each.name) && !isDefault(each, provider) && !isSupported(each, cloud),
  );
  if (!unsupported) return;
  const { name, needs } = unsupported;
  const lacking = needs.filter((need) => !cloud[need]).map((need) => CAPABILITIES[need]);
  throw new ConfigError(
    `${provider} has no ${name} controller: it needs ${lacking.join(' and ')}, which this cloud or its configuration lacks. Remove ${name} from --controllers.`,
  );
}

/** The work queues of the controllers that have such a watch. */
export function workQueuesWatching(definitions: Definitions, matches: (watch: Watch) => boolean): WorkQueue[] {
  return workQueuesOf(definitions.filter(({ watches }) => watches.some(matches)));
}

export function workQueuesOf(definitions: Definitions): WorkQueue[] {
  return [...new Set(definitions.map(({ workQueue }) => workQueue))];
}
