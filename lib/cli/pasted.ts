import type { Command, Option } from 'commander';
import { didYouMean, nearest } from '../config/spelling.js';
import { ConfigError } from '../model/errors.js';
import { quoted } from '../model/text.js';
import { withoutStrayUrls } from './stray-urls.js';
import { SHARED_FLAGS, UPSTREAM_FLAGS, type UpstreamValue } from './upstream-flags.js';
import { goBoolean } from '../config/types.js';

const BINARY = /(^|\/)[\w.-]*controller-manager$/;
const POD_VARIABLE = /\$\([A-Za-z_][\w.-]*\)/;

export interface CommandLine {
  /** What is left for commander, in the spelling that it knows. */
  argv: string[];
  /** The flags that only upstream has, each with its last value. */
  upstream: ReadonlyMap<string, UpstreamValue>;
}

/** Takes a pasted command line of the in-cluster controller apart. Go's flags have spellings that commander's lack. */
export function splitCommandLine(root: Command, words: string[]): CommandLine {
  const { command, depth } = commandOf(root, words);
  const given = withoutStrayUrls(command, words);
  const upstream = new Map<string, UpstreamValue>();
  if (!command.options.some(({ long }) => long === '--cloud-provider')) return { argv: given, upstream };

  const [argv, rest] = [given.slice(0, depth), given.slice(depth)];
  let freeArguments = command.registeredArguments.length;
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === '--') return { argv: [...argv, word, ...rest], upstream };
    if (!word.startsWith('-')) {
      // Without a slash, it may be the name that `cluster add` takes.
      const isBinary = BINARY.test(word) && (word.includes('/') || freeArguments <= 0);
      if (isBinary || (word === 'exec' && rest[0]?.includes('/') && BINARY.test(rest[0]))) continue;
      freeArguments--;
      argv.push(word);
      continue;
    }
    const { name, inline } = partsOf(word);
    const own = command.options.find(({ long, short }) => name === long || name === short);
    if (own) argv.push(...ownFlag(own, name, inline, rest));
    else if (UPSTREAM_FLAGS.has(name)) upstream.set(name, upstreamValue(name, inline, rest));
    else argv.push(unknownFlag(word, name, command));
  }
  return { argv, upstream };
}

function commandOf(root: Command, argv: string[]): { command: Command; depth: number } {
  const child = root.commands.find((each) => each.name() === argv[0]);
  if (!child) return { command: root, depth: 0 };
  const { command, depth } = commandOf(child, argv.slice(1));
  return { command, depth: depth + 1 };
}

function partsOf(word: string): { name: string; inline?: string } {
  const [, long, value] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
  if (long !== undefined) return { name: long.replaceAll('_', '-'), inline: value };
  const verbosity = /^-v(?:=(.*)|(\d+))?$/s.exec(word);
  return verbosity ? { name: '--v', inline: verbosity[1] ?? verbosity[2] } : { name: word };
}

/** Takes the flag's value off `rest`, if it is there. */
function ownFlag({ required, optional }: Option, name: string, inline: string | undefined, rest: string[]): string[] {
  const isNext = inline === undefined && (required || (optional && goBoolean.parse(rest[0] ?? '') !== undefined));
  const value = isNext ? rest.shift() : inline;
  if (value === undefined) return [optional ? `${name}=true` : name];
  if (SHARED_FLAGS.has(name)) refuseVariable(name, value);
  return isNext ? [name, value] : [`${name}=${value}`];
}

/** Likewise. A boolean's value is never the next word. */
function upstreamValue(name: string, inline: string | undefined, rest: string[]): UpstreamValue {
  const type = UPSTREAM_FLAGS.get(name);
  const value = inline ?? (type === goBoolean ? 'true' : rest.shift());
  // A flag that was taken for another's value would be dropped with it.
  if (value === undefined || (inline === undefined && value.startsWith('--')))
    throw new ConfigError(`${name} has no value. Give it one, or leave it out.`);
  refuseVariable(name, value);
  const parsed = type?.parse(value);
  if (parsed === undefined) throw new ConfigError(`${name} is ${quoted(value)}. It must be ${type?.expected}.`);
  return parsed;
}

function refuseVariable(name: string, value: string): void {
  const [variable] = POD_VARIABLE.exec(value) ?? [];
  if (variable)
    throw new ConfigError(
      `${name} has ${variable}, which only the kubelet fills in. Replace it with its value from the env of the in-cluster controller's Pod.`,
    );
}

/** Commander reports it, unless it is a slip: its own hints miss upstream's flags, and any that has a value attached. */
function unknownFlag(word: string, name: string, { options }: Command): string {
  const meant = nearest(name, [...options.flatMap(({ long }) => long ?? []), ...UPSTREAM_FLAGS.keys()]);
  if (meant === undefined || meant === '--v') return word;
  throw new ConfigError(`unknown option '${name}'.${didYouMean(meant)}`);
}
