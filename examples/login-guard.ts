// A login guard: 5 wrong passwords for an account, or 50 from an address, and then a lock-out.
import { createHash, timingSafeEqual } from 'node:crypto';
import express, { type Request } from 'express';
import { createLimiter } from 'tallygate';
import { ipKey, quota } from 'tallygate/express';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

/** Stands in for a user table. A real one keeps salted, slow hashes. */
function isPasswordOf(account: string, password: string): boolean {
  const hash = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(hash(password), hash('correct horse')) && account === 'ada@example.com';
}

/** Every spelling that signs in to an account must count against that account. */
const accountOf = (req: Request): string => req.body.email.trim().toLowerCase();

const guard = quota({
  limiter,
  limits: [
    { name: 'login-account', key: accountOf, limit: 5, window: '15m', blockFor: ['15m', '1h', '6h'] },
    { name: 'login-address', key: (req) => ipKey(req.ip), limit: 50, window: '1h' },
  ],
  refundIf: (status) => status < 400,
  headers: false,
});

const app = express();

app.use('/login', express.json({ limit: '1kb' }), (req, res, next) => {
  const { email, password } = req.body ?? {};
  if (typeof email === 'string' && email.trim() && typeof password === 'string') next();
  else res.status(400).json({ error: 'Send email and password as JSON.' });
});

app.post('/login', guard, (req, res) => {
  if (isPasswordOf(accountOf(req), req.body.password)) res.json({ welcome: accountOf(req) });
  else res.status(401).json({ error: 'Wrong email or password.' });
});

app.listen(Number(PORT), '127.0.0.1').on('listening', () => console.log(`Listening on http://127.0.0.1:${PORT}`));
