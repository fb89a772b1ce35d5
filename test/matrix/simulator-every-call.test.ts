import { testEveryCall } from '../simulator/suites';
import { FAULTS } from '../simulator/world/faults';

testEveryCall(Object.keys(FAULTS), [2]);
