/**
 * One server's time, as an offset from this process's monotonic clock, so the app's wall clock plays no part.
 * The estimate errs early: a deadline made from it passes on the server before the caller gives up.
 */
export class ServerClock {
  known: boolean = false;
  /** The server forbids TIME, so the app's clock has to do. */
  forbidden: boolean = false;
  #offset: number = 0;

  /** The server's time at a reading of `Runtime.now`. */
  at(reading: number): number {
    return Math.floor(reading + this.#offset);
  }

  /** The server read `time` (0 if it may not) somewhere between the two readings. */
  learn(time: number, sentAt: number, receivedAt: number): void {
    const least = time - receivedAt;
    const most = time + 1 - sentAt;
    this.#offset = this.known && this.#offset <= most ? Math.max(this.#offset, least) : least;
    this.known = true;
    this.forbidden = time === 0;
  }
}
