// NestJS: an app-wide limit, an exempt route, and quotas as decorators.
import { Controller, Get, HttpCode, Module, Post, Req } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { Request } from 'express';
import { createLimiter, type Decision } from 'tallygate';
import { Quota, SkipRateLimit, TallygateModule } from 'tallygate/nestjs';

const { PORT = '3000', REDIS_URL } = process.env;
const limiter = createLimiter(REDIS_URL ? { redis: REDIS_URL } : {});

@Controller()
class AppController {
  @Get('health')
  @SkipRateLimit()
  health(): { healthy: boolean } {
    return { healthy: true };
  }

  @Post('coupons')
  @HttpCode(200)
  @Quota({ name: 'coupons', limit: 3, window: 'day' })
  claim(@Req() req: Request & { rateLimit?: Decision }): { leftToday?: number } {
    return { leftToday: req.rateLimit?.limits[0]?.remaining };
  }

  @Post('reports')
  @HttpCode(200)
  @Quota({ name: 'reports', limit: 2, window: 'month' })
  report(): { report: string } {
    return { report: 'ready' };
  }
}

@Module({
  // With no `key`, the signed-in user pays, or else the client's address.
  imports: [TallygateModule.forRoot({ limiter, name: 'api', limit: 100, window: '1m' })],
  controllers: [AppController],
})
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: ['error', 'warn'] });
await app.listen(PORT, '127.0.0.1');
console.log(`Listening on ${await app.getUrl()}`);
