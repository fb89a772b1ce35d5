// The names that the examples in doc comments use and do not define.
type Limit = import('tallygate').Limit;
type Limiter = import('tallygate').Limiter;
type Counter = import('tallygate').Counter;

declare const limiter: Limiter;
declare const stock: Counter, points: Counter;
declare const plan: Limit, purchases: Limit;
declare const decision: import('tallygate').Decision;

declare const email: string, reservationId: string, from: Date, to: Date;
declare const user: { id: string }, payment: { id: string }, returned: { id: string }, gift: { id: string };
declare const cart: { reservationId: string }, answer: { tokens: number };
declare const invoice: { add(at: Date, amount: number, label: string | undefined): void };
declare const server: import('node:http').Server;
declare const Deno: {
  serve(handler: (request: Request, info: { remoteAddr: { hostname: string } }) => Promise<Response>): void;
};

declare function claim(): void;
declare function fetchReport(): Promise<string>;
declare function generate(): Promise<number>;
declare function log(value: unknown): void;
declare function route(request: Request): Promise<Response>;
declare function sendNotice(key: unknown, mark: unknown): void;
declare function tryLater(): void;
declare function userOf(request: Request): string;

declare class LimiterModule {}
declare class PasswordGuard {}

declare namespace Express {
  interface Request {
    user?: { id: string };
  }
}
