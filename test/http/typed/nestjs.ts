import { Controller, Module, Post } from '@nestjs/common';
import type { Request, Response } from 'express';
import type { FastifyRequest } from 'fastify';
import type { Limiter } from 'tallygate';
import { Quota, SkipRateLimit, TallygateModule } from 'tallygate/nestjs';
import { coupons, stoppedLimiter, typeOf } from './common.js';

@Controller()
@SkipRateLimit()
@Quota({ ...coupons, key: (request: FastifyRequest) => request.ip })
class Coupons {
  @Post()
  @SkipRateLimit()
  @Quota<Request>({ ...coupons, skip: (request) => typeOf(request).is<Request>() })
  claim(): void {}
}

@Module({
  controllers: [Coupons],
  imports: [
    TallygateModule.forRoot({ limiter: stoppedLimiter(), key: (request) => request.user.id }),
    TallygateModule.forRootAsync<Request, Response>({
      inject: ['limiter'],
      useFactory: async (limiter: Limiter) => ({
        limiter,
        headers: 'legacy',
        skip: (request) => typeOf(request).is<Request>(),
        onRefused: (_request, response) => typeOf(response).is<Response>(),
      }),
    }),
  ],
})
export class App {}
