import { createLimiter } from 'tallygate';

console.log(createLimiter);
