import type { Details, PriceName } from '../../model/census.js';

/** For a month of 730 hours. */
export type Prices = Partial<Record<PriceName, number>>;

/** When the list prices were collected. */
export const PRICES_AS_OF = '2026-12';

/** In US dollars, for the US East regions, and second-hand. An OpenStack cloud sets its own. */
export const LIST_PRICES: Prices = {
  'aws-network-load-balancer': 16.43,
  'aws-classic-load-balancer': 18.25,
  'aws-public-ipv4': 3.65,
  'azure-load-balancer': 18.25,
  'azure-further-rule': 7.3,
  'azure-public-ip': 3.65,
};

/** Undefined if none of its charges has a price. */
export function costOf(charges: Details['charges'] = {}, prices: Prices): number | undefined {
  const amounts = (Object.entries(charges) as [PriceName, number][]).flatMap(([name, count]) => {
    const price = prices[name];
    return price === undefined ? [] : price * count;
  });
  return amounts.length > 0 ? sumOf(amounts) : undefined;
}

/** To the cent. */
export function sumOf(amounts: number[]): number {
  return Math.round(amounts.reduce((sum, amount) => sum + amount, 0) * 100) / 100;
}
