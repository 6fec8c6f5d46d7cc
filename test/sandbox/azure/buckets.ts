import { armError } from './errors.js';
import { lower, type State, typeOf } from './state.js';

interface Size {
  size: number;
  perMinute: number;
}

const ARM: Record<string, Size> = {
  GET: { size: 250, perMinute: 1500 },
  PUT: { size: 200, perMinute: 600 },
  POST: { size: 200, perMinute: 600 },
  DELETE: { size: 200, perMinute: 600 },
};
const ONE_UPDATE = { size: 12, perMinute: 4 };
const ONE_READ = { size: 36, perMinute: 12 };

/** Compute's published limits, by kind of call. */
const COMPUTE = {
  'list virtualmachines': { policy: 'HighCostGet', all: { size: 900, perMinute: 300 } },
  'list virtualmachinescalesets': { policy: 'HighCostGetVMScaleSet', all: { size: 1080, perMinute: 360 } },
  'list virtualmachinescalesets/virtualmachines': { policy: 'ListVMScaleSetVM', all: { size: 1080, perMinute: 360 } },
  'get virtualmachines': { policy: 'LowCostGet', all: { size: 24_000, perMinute: 8000 }, one: ONE_READ },
  'get virtualmachinescalesets': { policy: 'GetVMScaleSet', all: { size: 2400, perMinute: 800 }, one: ONE_READ },
  'get virtualmachinescalesets/virtualmachines': {
    policy: 'GetVMScaleSetVM',
    all: { size: 6000, perMinute: 2000 },
    one: ONE_READ,
  },
  'put virtualmachinescalesets': { policy: 'UpdateVMScaleSet', all: { size: 1500, perMinute: 500 }, one: ONE_UPDATE },
  'put virtualmachinescalesets/virtualmachines': {
    policy: 'UpdateVMScaleSetVM',
    all: { size: 1500, perMinute: 500 },
    one: ONE_UPDATE,
  },
};
export type ComputeCall = keyof typeof COMPUTE;

/** ARM's token buckets, and Compute's behind them. */
export class Buckets {
  /** How many calls of each kind have reached Compute. */
  readonly calls: Partial<Record<ComputeCall, number>> = {};
  private readonly levels = new Map<string, { tokens: number; at: number }>();

  constructor(private readonly state: State) {}

  take(method: string, id: string): void {
    if (!this.takeFrom(method, ARM[method]!))
      throw armError(429, 'SubscriptionRequestsThrottled', 'Too many requests.', undefined, { 'retry-after': '5' });
    const verb = method !== 'GET' ? lower(method) : id.split('/').length % 2 === 0 ? 'list' : 'get';
    const type = /resourceGroups/i.test(id) ? typeOf(id) : lower(id.split('/').at(-1));
    const call = `${verb} ${type}` as ComputeCall;
    if (!(call in COMPUTE)) return;
    this.calls[call] = (this.calls[call] ?? 0) + 1;
    const { policy, all, one }: { policy: string; all: Size; one?: Size } = COMPUTE[call];
    const empty = !this.takeFrom(call, all)
      ? 'SubscriptionMaximum'
      : one && !this.takeFrom(`${call} ${lower(id)}`, one) && 'Resource';
    if (!empty) return;
    throw armError(429, 'OperationNotAllowed', 'Too many requests of this kind.', 'TooManyRequests', {
      'retry-after': '60',
      'x-ms-ratelimit-remaining-resource': `Microsoft.Compute/${policy}${empty};0`,
    });
  }

  /** Another program uses up a bucket for this long: the subscription's, or that of the resource `id`. */
  exhaust(call: ComputeCall, forMs: number, id?: string): void {
    this.levels.set(id ? `${call} ${lower(id)}` : call, { tokens: 0, at: this.state.clock.now() + forMs });
  }

  private takeFrom(key: string, { size, perMinute }: Size): boolean {
    const now = this.state.clock.now();
    const { tokens, at } = this.levels.get(key) ?? { tokens: size, at: now };
    const left = Math.min(size, tokens + ((now - at) / 60_000) * perMinute);
    if (left >= 1) this.levels.set(key, { tokens: left - 1, at: now });
    return left >= 1;
  }
}
