import type { Command } from 'commander';

const DATABASE_URL = /(postgres(?:ql)?:\/\/).+/is;

/**
 * Errors quote a misplaced word, and a database's URL may hold a password. So wherever such a URL is not the value of
 * the command's own --state-url, it is cut short before anything else sees it.
 */
export function withoutStrayUrls({ options }: Command, words: string[]): string[] {
  let valueOf: string | undefined;
  let hasEnded = false;
  return words.map((word) => {
    const [name = '', ...inline] = word.split('=');
    const flag =
      hasEnded || valueOf !== undefined
        ? undefined
        : options.find(({ long, short, required }) => required && [long, short].includes(name.replaceAll('_', '-')));
    const owner = valueOf ?? flag?.long;
    hasEnded ||= word === '--' && valueOf === undefined;
    valueOf = inline.length === 0 ? flag?.long : undefined;
    if (owner !== '--state-url') return word.replace(DATABASE_URL, '$1...');
    return flag ? [owner, ...inline].join('=') : word;
  });
}
