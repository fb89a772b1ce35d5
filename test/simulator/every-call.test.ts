import { testEveryCall } from './suites';

testEveryCall(
  [
    'the process dies before the call is sent',
    'the process dies once the call is applied',
    'the node applies the call and goes silent',
  ],
  [1],
);
