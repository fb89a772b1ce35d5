/** Every limiter that the app has made. */
export const limiters = [];
