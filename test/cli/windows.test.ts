import { RedisServer } from '../support/redis';
import { windowsSuite } from './windows-suite';

describe('on one Redis', () => windowsSuite(() => RedisServer.start()));
