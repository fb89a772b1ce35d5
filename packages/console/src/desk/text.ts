/** Text that the page and the terminal share. */
import { quote } from '@tallygate/core';

/** JSON itself leaves C1 controls and direction marks unescaped. */
export function toJson(data: unknown, indent: number = 2): string {
  return JSON.stringify(data, undefined, indent).replace(/"(?:[^"\\]|\\.)*"/g, (text) => quote(JSON.parse(text)));
}

export function amount(number: number): string {
  return number.toLocaleString('en-US');
}

export function plural(count: number, noun: string): string {
  return `${amount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Takes a number as `amount` writes it, and "unlimited". */
export function plainNumber<Typed>(typed: Typed): Typed | string {
  if (typeof typed !== 'string') return typed;
  if (/^\s*unlimited\s*$/i.test(typed)) return 'Infinity';
  return /^\s*-?\d{1,3}([, _\u202f]\d{3})+\s*$/.test(typed) ? typed.replace(/[^\d-]/g, '') : typed;
}

/** JSON has no Infinity. */
export function orNull(number: number): number | null {
  return Number.isFinite(number) ? number : null;
}

/** A sentence with users' text in it, which then cannot move the cursor. */
export function safe(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (control) => quote(control).slice(1, -1));
}
