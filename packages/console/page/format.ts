const SPANS: readonly (readonly [ms: number, unit: Intl.RelativeTimeFormatUnit])[] = [
  [86_400_000, 'day'],
  [3_600_000, 'hour'],
  [60_000, 'minute'],
  [1000, 'second'],
];

export function amount(number: number | null): string {
  return number === null ? 'unlimited' : number.toLocaleString('en');
}

export function signed(number: number): string {
  return number < 0 ? `−${amount(-number)}` : `+${amount(number)}`;
}

export function compact(number: number): string {
  return number.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

export function bytes(count: number): string {
  return count < 2 ** 30 ? `${Math.ceil(count / 2 ** 20)} MB` : `${(count / 2 ** 30).toFixed(1)} GB`;
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

/** Such as "in 3 hours" or "2 days ago". */
export function relative(at: number, now: number): string {
  const [ms, unit] = SPANS.find(([length]) => Math.abs(at - now) >= 1.5 * length) ?? [1000, 'second'];
  return new Intl.RelativeTimeFormat('en', { numeric: 'auto' }).format(Math.round((at - now) / ms), unit);
}

export function clock(at: number, timeZone?: string): string {
  return new Date(at).toLocaleTimeString('en-GB', { hour: '2-digit', minute: '2-digit', timeZone });
}

export function day(at: number, timeZone?: string): string {
  return new Date(at).toLocaleDateString('en-GB', { day: 'numeric', month: 'short', year: 'numeric', timeZone });
}

/** With the reader's zone, since it may be pasted into a ticket. */
export function moment(at: number): string {
  return `${day(at)}, ${new Date(at).toLocaleTimeString('en-GB', { hour: '2-digit', minute: '2-digit', timeZoneName: 'short' })}`;
}

/** The limiter's messages continue a sentence. */
export function sentence(message: string): string {
  return `${message.charAt(0).toUpperCase()}${message.slice(1)}${/[.!?]$/.test(message) ? '' : '.'}`;
}

/** The address in a key that `ipKey` made. */
export function addressIn(key: string): string | undefined {
  return /^\["ip","([^"\\]+)"\]$/.exec(key)?.[1];
}
