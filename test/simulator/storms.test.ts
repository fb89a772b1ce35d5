import { seedsFrom, testStorms } from './suites';

testStorms(seedsFrom(1, 40));
