/** Has the compiler catch a literal that no parser would take. A `string`, as from config, passes and is checked when it is used. */

/** With `infer`, the ESM and CommonJS copies of these types would differ, and could not both declare Fastify's `config.quota`. */
type Padded<Text extends string> = `${'' | `${string} `}${Text}${'' | ` ${string}`}`;
type WithDigit = `${string}${0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9}${string}`;
type Unit = 'second' | 'minute' | 'hour' | 'day' | 'week' | 'month' | 'year';

/** A record of `string`, of a pattern or of a brand requires no key. */
export type IsLiteral<Text extends string> = Record<never, never> extends Record<Text, 1> ? false : true;

type Wrong<Given extends string, Right> = Given extends unknown
  ? IsLiteral<Given> extends false
    ? never
    : Lowercase<`${Given}`> extends Right
      ? never
      : Given
  : never;

/** Unless a literal is wrong, any text will do: in a list, the compiler may have inferred `Given` from only some entries. */
type Spelt<Given extends string, Right, Hint> = [Wrong<Given, Right>] extends [never]
  ? string
  : Exclude<Given, Wrong<Given, Right>> | Hint;

export type WindowText<Given extends string> = Spelt<
  Given,
  WithDigit | Padded<Unit>,
  Unit | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`
>;

export type SizeText<Given extends string> = Spelt<Given, WithDigit | Padded<`${'+' | ''}infinity`>, `${number}`>;
