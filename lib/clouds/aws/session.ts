import { EC2Client, type EC2ClientConfig } from '@aws-sdk/client-ec2';
import { ElasticLoadBalancingClient } from '@aws-sdk/client-elastic-load-balancing';
import { ElasticLoadBalancingV2Client } from '@aws-sdk/client-elastic-load-balancing-v2';
import { STSClient } from '@aws-sdk/client-sts';
import pLimit from 'p-limit';
import { keepAliveAgents } from '../../http/agents.js';
import { type Clock, MINUTE, SECOND } from '../../model/clock.js';
import type { Scope } from '../../model/cloud.js';
import { once } from '../../model/collections.js';
import { RequestError } from '../../model/errors.js';
import type { Permit } from '../../model/permit.js';
import { PRODUCT, VERSION } from '../../model/version.js';
import { type Action, COMMANDS, type Commands, type InputOf, type OutputOf } from './actions.js';
import type { Api, Config } from './config.js';
import { AwsError, THROTTLED, throttled, toRequestError } from './faults.js';
import { Pace } from './pace.js';
import { Recent } from './recent.js';

const REQUEST_TIMEOUT_MS = 20 * SECOND;
const CONCURRENT_READS = 10;
/** How long a call waits out throttling. A write must stay close to the guard's decision. */
const PATIENCE_MS = { read: 20 * SECOND, write: 2 * SECOND };
/** An assumed role lasts an hour. */
const ROLE_RENEWAL_MS = 45 * MINUTE;

export type Credentials = Extract<EC2ClientConfig['credentials'], { accessKeyId: string }> & {
  /** Where the SDK found them. */
  $source?: Record<string, string | undefined>;
};

/** What the clients have in common. */
interface Client {
  send(command: unknown, options: { abortSignal: AbortSignal }): Promise<unknown>;
  destroy(): void;
}

/** Calls AWS as this process's own identity, or as the role of `RoleARN`. */
export class Session {
  /** The process's own, also with `RoleARN`. */
  readonly ownCredentials: () => Promise<Credentials>;
  /** How many reads have been asked of the load balancing APIs. */
  balancerReads = 0;
  readonly #config: Config;
  readonly #clock: Clock;
  readonly #clients: Partial<Record<Api | 'login', Client>>;
  readonly #loadAutoScaling: () => Promise<Partial<Commands>>;
  readonly #paces = new Map<string, Pace>();
  readonly #reads = pLimit(CONCURRENT_READS);
  readonly #role: Recent<Credentials>;
  readonly #account: Recent<string>;
  #balancerReadGapMs = 0;
  #closed = false;

  constructor(config: Config, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
    this.#role = new Recent(clock, ROLE_RENEWAL_MS);
    // Renewed credentials can be another account's.
    this.#account = new Recent(clock, MINUTE);
    const { RoleARN: role, SourceARN: source } = config.global;
    const credentials = role ? () => this.#role.get(role, () => this.#assume(role)) : undefined;
    const common = {
      region: config.region,
      maxAttempts: 1,
      requestHandler: keepAliveAgents(),
      customUserAgent: [[PRODUCT, VERSION]] as [string, string][],
    };
    const login = new STSClient({ ...common, region: config.loginRegion, ...config.endpoints.sts });
    if (role && source) {
      const headers = { 'x-amz-source-account': role.split(':')[4], 'x-amz-source-arn': source };
      login.middlewareStack.add(
        (next) => (call) => {
          Object.assign((call.request as { headers: object }).headers, headers);
          return next(call);
        },
        { step: 'build' },
      );
    }
    this.ownCredentials = () => login.config.credentials();
    this.#clients = {
      login,
      sts: new STSClient({ ...common, ...config.endpoints.sts, credentials }),
      ec2: new EC2Client({ ...common, ...config.endpoints.ec2, credentials }),
      elb: new ElasticLoadBalancingClient({ ...common, ...config.endpoints.elb, credentials }),
      elbv2: new ElasticLoadBalancingV2Client({ ...common, ...config.endpoints.elbv2, credentials }),
    };
    this.#loadAutoScaling = once(async () => {
      const { AutoScalingClient, AUTO_SCALING_COMMANDS } = await import('./auto-scaling.js');
      this.#clients.autoscaling = new AutoScalingClient({ ...common, ...config.endpoints.autoscaling, credentials });
      return AUTO_SCALING_COMMANDS;
    });
  }

  async scope(): Promise<Scope> {
    const [account, { region }] = [await this.account(), this.#config];
    return { account, region, description: `AWS account ${account} in ${region}` };
  }

  account(): Promise<string> {
    return this.#account.get('', async () => {
      const { Account } = await this.read('sts:GetCallerIdentity', {});
      if (!Account) throw new RequestError('STS did not name the account. Check its endpoint.', { kind: 'rejected' });
      return Account;
    });
  }

  read<A extends Action>(action: A, input: InputOf<A>): Promise<OutputOf<A>> {
    if (action.startsWith('elb')) this.balancerReads++;
    const attempt = (): Promise<OutputOf<A>> => this.#paced('read', action, input);
    return this.#reads(() =>
      attempt().catch((error: unknown) => {
        // AWS may have closed an idle connection just as we reused it.
        if (error instanceof AwsError && error.code === 'TimeoutError') return attempt();
        throw error;
      }),
    );
  }

  /** While `work` runs, reads of the load balancing APIs are this far apart, so that they leave the burst to others. */
  async spacingReads<Result>(gapMs: number, work: () => Promise<Result>): Promise<Result> {
    this.#balancerReadGapMs = gapMs;
    try {
      return await work();
    } finally {
      this.#balancerReadGapMs = 0;
    }
  }

  /** Every page of a list. */
  async pages<A extends Action>(action: A, input: InputOf<A>): Promise<OutputOf<A>[]> {
    const [asked, given] = action.startsWith('elb') ? ['Marker', 'NextMarker'] : ['NextToken', 'NextToken'];
    const pages: OutputOf<A>[] = [];
    const tokens = new Set<unknown>();
    let token: unknown;
    do {
      if (tokens.has(token)) throw new RequestError(`${action} gave the same page twice.`, { kind: 'transient' });
      tokens.add(token);
      const page = await this.read(action, { ...input, [asked]: token });
      pages.push(page);
      token = Reflect.get(page, given);
    } while (token);
    return pages;
  }

  /** Sent again only if AWS throttled it, which proves that it had no effect. */
  write<A extends Action>(action: A, input: InputOf<A>, permit: Permit): Promise<OutputOf<A>> {
    return this.#paced('write', action, input, permit);
  }

  close(): void {
    this.#closed = true;
    for (const client of Object.values(this.#clients)) client.destroy();
  }

  async #paced<A extends Action>(
    kind: keyof typeof PATIENCE_MS,
    action: A,
    input: InputOf<A>,
    permit?: Permit,
  ): Promise<OutputOf<A>> {
    // EC2 has a bucket per action; a load balancing API has one for all reads.
    const isBalancerRead = kind === 'read' && action.startsWith('elb');
    const bucket = isBalancerRead ? apiOf(action) : action;
    const pace = this.#paces.get(bucket) ?? new Pace();
    this.#paces.set(bucket, pace);
    const latest = this.#clock.now() + PATIENCE_MS[kind];
    for (;;) {
      const booking = pace.book(this.#clock.now(), latest, isBalancerRead ? this.#balancerReadGapMs : 0);
      if (!booking) throw throttled(this.#clock.now());
      if (booking.at > this.#clock.now()) await this.#clock.sleep(booking.at - this.#clock.now());
      permit?.assertValid();
      try {
        const output = await this.#send(action, input);
        pace.speedUp();
        permit?.noteRequestId?.(output.$metadata.requestId);
        return output;
      } catch (error) {
        if (!(error instanceof AwsError) || error.code !== THROTTLED) throw error;
        pace.slowDown(booking.gapMs, this.#clock.now());
      }
    }
  }

  async #send<A extends Action>(action: A, input: InputOf<A>): Promise<OutputOf<A>> {
    const commands: Partial<Commands> = apiOf(action) === 'autoscaling' ? await this.#loadAutoScaling() : COMMANDS;
    const Command = commands[action] as new (input: InputOf<A>) => unknown;
    const client = this.#clients[action === 'sts:AssumeRole' ? 'login' : apiOf(action)];
    if (this.#closed || !client) throw new RequestError('Outrigger is stopping', { kind: 'transient' });
    try {
      const abortSignal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      return (await client.send(new Command(input), { abortSignal })) as OutputOf<A>;
    } catch (error) {
      throw toRequestError(action, error, this.#clock.now());
    }
  }

  async #assume(role: string): Promise<Credentials> {
    // Reads wait for this login, so it must not queue behind them. A write may wait for it too, so it is as impatient.
    const reply = await this.#paced('write', 'sts:AssumeRole', { RoleArn: role, RoleSessionName: PRODUCT });
    const { AccessKeyId = '', SecretAccessKey = '', SessionToken, Expiration } = reply.Credentials ?? {};
    return {
      accessKeyId: AccessKeyId,
      secretAccessKey: SecretAccessKey,
      sessionToken: SessionToken,
      expiration: Expiration,
    };
  }
}

function apiOf(action: Action): Api {
  return action.slice(0, action.indexOf(':')) as Api;
}
