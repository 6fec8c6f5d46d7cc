import { isDeepStrictEqual } from 'node:util';
import { CONTROLLERS, controllersOf } from '../controllers/all.js';
import { type ClusterSettings, DEFAULT_SETTINGS } from '../model/cluster.js';
import type { ControllerDefinition } from '../model/definition.js';
import { ConfigError } from '../model/errors.js';
import { type Configured, controllerListOf, selectedBy, settingsOf } from '../model/selection.js';
import { givenValue } from './controllers.js';
import type { Flags } from './flags.js';

/** Every release has stored the settings of these, so they stay, at their defaults, even while their controller is off. */
const USUAL = selectedBy(CONTROLLERS, ['*']);

/** What the flags leave out stays as it is in `base`. Throws ConfigError if the controllers cannot run that way. */
export function settingsFrom(flags: Flags, base: Configured): ClusterSettings {
  const settings = uncheckedSettingsFrom(flags, base);
  check(controllersOf({ ...base, settings }), { ...settings, ...givenSettings(flags, settings) });
  return settings;
}

/** A controller that does not run keeps none of its settings. */
export function uncheckedSettingsFrom(
  flags: Flags & { historyRetention?: number },
  { provider, settings: base }: Configured,
): ClusterSettings {
  const historyRetentionMs = flags.historyRetention ?? base.historyRetentionMs;
  const common = {
    ...DEFAULT_SETTINGS,
    mode: flags.mode ?? base.mode,
    lease: {
      namespace: flags.leaderElectResourceNamespace ?? base.lease.namespace,
      name: flags.leaderElectResourceName ?? base.lease.name,
    },
    fullReadIntervalMs: base.fullReadIntervalMs,
    ...(historyRetentionMs === undefined ? {} : { historyRetentionMs }),
  };
  const controllers = flags.controllers ?? controllerListOf(base);
  const all = { ...common, ...givenSettings(flags, base), controllers };
  const enabled = controllersOf({ provider, settings: all });
  // A flag that is given later for an enabled controller must not turn on another one that shares it.
  const keptOff = CONTROLLERS.filter((each) => !enabled.includes(each) && sharesAFlag(each, enabled));
  const settings = {
    ...common,
    ...storedValues(USUAL, common),
    ...storedValues(enabled, all),
    ...givenTransients(keptOff, all),
  };
  const outcome = (some: ClusterSettings): unknown => [
    controllersOf({ provider, settings: some }),
    selectedBy(CONTROLLERS, controllerListOf(some), provider).filter((each) => keptOff.includes(each)),
  ];
  // A list that changes nothing is not stored, so that the registration stays in the older format.
  return isDeepStrictEqual(outcome(settings), outcome(all)) ? settings : { ...settings, controllers };
}

function sharesAFlag({ settings }: ControllerDefinition, others: ControllerDefinition[]): boolean {
  const flags = others.flatMap((other) => Object.values(other.settings).map(({ flag }) => flag));
  return Object.values(settings).some(({ flag }) => flags.includes(flag));
}

function givenTransients(definitions: ControllerDefinition[], given: ClusterSettings): Record<string, unknown> {
  const declared = definitions.flatMap(({ settings }) => Object.entries(settings));
  const kept = declared.filter(([key, { isTransient }]) => isTransient && given[key] !== undefined);
  return Object.fromEntries(kept.map(([key]) => [key, given[key]]));
}

function givenSettings(flags: Flags, base: ClusterSettings): Record<string, unknown> {
  const declared = CONTROLLERS.flatMap(({ settings }) => Object.entries(settings));
  return Object.fromEntries(declared.map(([key, setting]) => [key, givenValue(setting, flags) ?? base[key]]));
}

function check(enabled: ControllerDefinition[], settings: ClusterSettings): void {
  if (enabled.length === 0)
    throw new ConfigError(
      '--controllers leaves no controller with anything to do. Give * for the usual ones, or add the flags that those in the list need.',
    );
  for (const definition of enabled) {
    const { name, requires } = definition;
    if (requires && enabled.every((other) => other.name !== requires))
      throw new ConfigError(`The ${name} controller cannot run without ${requires}. Add that to --controllers.`);
    definition.check?.(settingsOf(definition, settings));
  }
}

function storedValues(definitions: ControllerDefinition[], settings: ClusterSettings): Record<string, unknown> {
  const values = definitions.flatMap((definition) =>
    Object.entries(settingsOf(definition, settings)).filter(
      ([key, value]) => value !== undefined && !definition.settings[key]?.isTransient,
    ),
  );
  return Object.fromEntries(values);
}
