import { windowsSuite } from '../cli/windows-suite';
import { RedisCluster } from '../support/cluster';

describe('on a Cluster', () => windowsSuite(() => RedisCluster.start()));
