import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import {
  type AttributeValue,
  BatchGetItemCommand,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
} from '@aws-sdk/client-dynamodb';
import pLimit from 'p-limit';
import { parseJson } from '../../http/json.js';
import { chunks } from '../../model/collections.js';
import { ConfigError } from '../../model/errors.js';
import type { RecordKey, Store, StoredRecord } from '../../model/ports.js';
import { recordText } from '../../model/record-size.js';
import { clientConfig, type ClientOptions, isAwsError, withDeadline } from './aws.js';

type Item = Record<string, AttributeValue>;

const KEYS_PER_CALL = 100;
const CONCURRENT_CALLS = 4;
const THROTTLED_WAIT_MS = 50;

export class DynamoStore implements Store {
  readonly #table: string;
  readonly #client: DynamoDBClient;

  constructor(table: string, options: ClientOptions = {}) {
    this.#table = table;
    this.#client = new DynamoDBClient(clientConfig(options));
  }

  region(): Promise<string> {
    return this.#client.config.region();
  }

  async get(key: RecordKey): Promise<StoredRecord | undefined> {
    const command = new GetItemCommand({ TableName: this.#table, Key: keyOf(key), ConsistentRead: true });
    const { Item } = await this.#explained(this.#client.send(command, withDeadline()));
    return Item && recordOf(Item);
  }

  async getMany(keys: RecordKey[]): Promise<(StoredRecord | undefined)[]> {
    const batches = await pLimit(CONCURRENT_CALLS).map(chunks(keys, KEYS_PER_CALL), (some) => this.#getBatch(some));
    const nameOf = ({ pk, sk }: Item): string => JSON.stringify([pk?.S, sk?.S]);
    const found = new Map(batches.flat().map((item) => [nameOf(item), recordOf(item)]));
    return keys.map((key) => found.get(nameOf(keyOf(key))));
  }

  async list(partition: string, idPrefix: string): Promise<StoredRecord[]> {
    const records: StoredRecord[] = [];
    let start: Item | undefined;
    do {
      const command = new QueryCommand({
        TableName: this.#table,
        ConsistentRead: true,
        KeyConditionExpression: idPrefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
        ExpressionAttributeValues: { ':pk': { S: partition }, ...(idPrefix ? { ':prefix': { S: idPrefix } } : {}) },
        ExclusiveStartKey: start,
      });
      const page = await this.#explained(this.#client.send(command, withDeadline()));
      records.push(...(page.Items ?? []).map(recordOf));
      start = page.LastEvaluatedKey;
    } while (start);
    return records;
  }

  async put(key: RecordKey, value: unknown, revision: string | undefined): Promise<boolean> {
    const next = { S: randomUUID() };
    const command = new PutItemCommand({
      TableName: this.#table,
      Item: { ...keyOf(key), rev: next, doc: { S: recordText(key, value) } },
      // The second half lets the SDK's retry succeed when only the first reply was lost.
      ConditionExpression: `${revision === undefined ? 'attribute_not_exists(pk)' : 'rev = :expected'} OR rev = :next`,
      ExpressionAttributeValues: { ':next': next, ...(revision === undefined ? {} : { ':expected': { S: revision } }) },
    });
    return this.#conditionHeld(this.#client.send(command, withDeadline()));
  }

  delete(key: RecordKey, revision: string): Promise<boolean> {
    const command = new DeleteItemCommand({
      TableName: this.#table,
      Key: keyOf(key),
      ConditionExpression: 'rev = :expected',
      ExpressionAttributeValues: { ':expected': { S: revision } },
    });
    return this.#conditionHeld(this.#client.send(command, withDeadline()));
  }

  /** A throttled table answers for some keys and hands the others back. It fails the call if it answers for none. */
  async #getBatch(keys: RecordKey[]): Promise<Item[]> {
    const items: Item[] = [];
    for (let Keys = keys.map(keyOf); ; await setTimeout(THROTTLED_WAIT_MS)) {
      const command = new BatchGetItemCommand({ RequestItems: { [this.#table]: { Keys } } });
      const { Responses, UnprocessedKeys } = await this.#explained(this.#client.send(command, withDeadline()));
      items.push(...(Responses?.[this.#table] ?? []));
      Keys = UnprocessedKeys?.[this.#table]?.Keys ?? [];
      if (Keys.length === 0) return items;
    }
  }

  async #conditionHeld(write: Promise<unknown>): Promise<boolean> {
    try {
      await this.#explained(write);
      return true;
    } catch (error) {
      if (isAwsError(error, 'ConditionalCheckFailedException')) return false;
      throw error;
    }
  }

  async #explained<Reply>(call: Promise<Reply>): Promise<Reply> {
    try {
      return await call;
    } catch (error) {
      if (!isAwsError(error, 'ResourceNotFoundException')) throw error;
      throw new ConfigError(
        `There is no table ${this.#table}. Check the stage and AWS_REGION, or run "npx serverless deploy".`,
      );
    }
  }
}

function keyOf({ partition, id }: RecordKey): Item {
  return { pk: { S: partition }, sk: { S: id } };
}

function recordOf({ sk, rev, doc }: Item): StoredRecord {
  return { id: sk?.S ?? '', revision: rev?.S ?? '', value: parseJson(doc?.S ?? '') };
}
