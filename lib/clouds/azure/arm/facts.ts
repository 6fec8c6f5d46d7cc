import pLimit from 'p-limit';
import { failedAs, unlessNotFound } from '../../../model/errors.js';
import type { Config } from '../config.js';
import { memo } from '../memo.js';
import type { ArmClient } from './client.js';
import { nameIn, networkRoot, same } from './ids.js';
import { type ArmError, describeError, unprovisionedIn } from './refusals.js';

const CONCURRENT_READS = 16;

const byId = memo((items: { id: string }[]) => new Map(items.map((item) => [item.id.toLowerCase(), item])));

type Question = { verb: 'get' | 'list' | 'cause'; path: string };
type Answer = { value: unknown } | { error: unknown };

/** A plan asked for something that has not been read yet. */
export class Unread extends Error {
  readonly questions: Question[];

  constructor(questions: Question[]) {
    super(`Not read yet: ${questions[0]?.path}`);
    this.questions = questions;
  }
}

/**
 * What ARM said at one moment. A pure planner asks it for what it needs, and `gather` reads what was
 * missing and runs the planner again. So nothing is read that the plan does not depend on.
 */
export class Facts {
  readonly now: number;
  readonly #answers = new Map<string, Answer>();

  readonly #obstacles: ReadonlyMap<string, string>;

  private constructor(now: number, obstacles: ReadonlyMap<string, string>) {
    this.now = now;
    this.#obstacles = obstacles;
  }

  /** Given `earlier` facts, it adds to those, and reads nothing that they have. */
  static async gather(arm: ArmClient, planner: (facts: Facts) => unknown, earlier?: Facts): Promise<Facts> {
    const facts = earlier ?? new Facts(arm.clock.now(), arm.obstacles());
    for (;;) {
      try {
        planner(facts);
        return facts;
      } catch (error) {
        if (!(error instanceof Unread)) throw error;
        const unique = new Map(error.questions.map((question) => [keyOf(question), question]));
        await pLimit(CONCURRENT_READS).map(unique, async ([key, question]) =>
          facts.#answers.set(key, await ask(arm, question)),
        );
      }
    }
  }

  /** Undefined only on a not-found answer. A failed read is thrown here. */
  get<Item>(path: string): Item | undefined {
    return this.#answer({ verb: 'get', path }) as Item | undefined;
  }

  list<Item>(path: string): Item[] {
    return (this.#answer({ verb: 'list', path }) ?? []) as Item[];
  }

  /** From a list if it is there. An omission proves nothing, so it is then asked for by ID. */
  find<Item extends { id: string }>(id: string, listPath: string): Item | undefined {
    return this.listed<Item>(id, listPath) ?? this.get(id);
  }

  listed<Item extends { id: string }>(id: string, listPath: string): Item | undefined {
    return byId(this.list<Item>(listPath)).get(id.toLowerCase()) as Item | undefined;
  }

  causeOfFailure(id: string): string | undefined {
    const error = this.#errorOf(id);
    return error && describeError(error);
  }

  /** The resource that ARM has named as not ready, in refusing a write to this one or in failing it. */
  obstacleTo(id: string, hasFailed: boolean): string | undefined {
    const named = hasFailed ? unprovisionedIn(this.#errorOf(id)) : undefined;
    return this.#obstacles.get(id.toLowerCase()) ?? named?.find((other) => !same(other, id));
  }

  #errorOf(id: string): ArmError | undefined {
    return this.#answer({ verb: 'cause', path: id }) as ArmError | undefined;
  }

  #answer(question: Question): unknown {
    const answer = this.#answers.get(keyOf(question));
    if (!answer) throw new Unread([question]);
    if ('error' in answer) throw answer.error;
    return answer.value;
  }
}

/** Like `map`, but what the items lack is read together. `onError` keeps one item's failure from the others. */
export function each<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Result,
  onError?: (error: unknown, item: Item) => Result,
): Result[] {
  const questions: Question[] = [];
  const results: Result[] = [];
  for (const item of items) {
    try {
      results.push(work(item));
    } catch (error) {
      if (error instanceof Unread) questions.push(...error.questions);
      else if (onError) results.push(onError(error, item));
      else throw error;
    }
  }
  if (questions.length > 0) throw new Unread(questions);
  return results;
}

/** A type of network resource in the whole subscription, or if that may not be read, in these groups' lists of it. */
export function listEverywhere<Item>(facts: Facts, config: Config, lists: [string, ...string[]]): Item[] {
  try {
    return facts.list(`${networkRoot(config)}/providers/Microsoft.Network/${nameIn(lists[0])}`);
  } catch (error) {
    if (!failedAs(error, 'denied')) throw error;
    const distinct = new Map(lists.map((list) => [list.toLowerCase(), list]));
    return each([...distinct.values()], (list) => facts.list<Item>(list)).flat();
  }
}

function keyOf({ verb, path }: Question): string {
  return `${verb} ${path.toLowerCase()}`;
}

async function ask(arm: ArmClient, { verb, path }: Question): Promise<Answer> {
  try {
    return { value: await (verb === 'cause' ? arm.causeOfFailure(path) : unlessNotFound(arm[verb](path))) };
  } catch (error) {
    return { error };
  }
}
