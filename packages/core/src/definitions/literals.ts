/** Has the compiler catch a literal that no parser would take. A `string`, as from config, passes and is checked when it is used. */

type Trimmed<Text extends string> = Text extends ` ${infer Rest}` | `${infer Rest} ` ? Trimmed<Rest> : Text;
type WithDigit = `${string}${0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9}${string}`;
type Unit = 'second' | 'minute' | 'hour' | 'day' | 'week' | 'month' | 'year';

type Spelt<Given extends string, Right, Hint> = string extends Given
  ? Given
  : Trimmed<Lowercase<Given>> extends Right
    ? Given
    : Hint;

export type WindowText<Given extends string> = Spelt<
  Given,
  WithDigit | Unit,
  Unit | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`
>;

export type SizeText<Given extends string> = Spelt<Given, WithDigit | `${'+' | ''}infinity`, `${number}`>;
