let made = 0;

/** A limiter of `describeStores`, with a `pass` that moves its clock and ages its keys in Redis by as much. */
export function withPassingTime(setUp) {
  const prefix = `aged${made++}`;
  const { limiter, clock, admins } = setUp({ prefix });
  async function age(admin, ms) {
    for (const key of await admin.keys(`${prefix}:*`)) {
      const left = await admin.pttl(key);
      if (left > 0) await admin.pexpire(key, left - ms);
    }
  }
  async function pass(ms) {
    clock.advance(ms);
    await Promise.all(admins.map((admin) => age(admin, ms)));
  }
  return { limiter, clock, pass };
}
