import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Quota, TallygateModule } from 'tallygate/nestjs';

@Controller('orders')
class Orders {
  @Get(':sku')
  @Quota({ name: 'orders', limit: 1, window: 'year', key: (request) => request.params.sku })
  create(): string {
    return 'orders';
  }
}

@Module({
  imports: [
    TallygateModule.forRoot({
      limit: 100,
      window: '1m',
      // @ts-expect-error
      refundIf: (status) => status.noSuchField,
      onRefused: (_request, reply, decision) => reply.send(decision.reason),
    }),
  ],
  controllers: [Orders],
})
class App {}

async function main(): Promise<void> {
  const app = await NestFactory.create(App, new FastifyAdapter(), { logger: false });
  await app.listen(0, '127.0.0.1');
  process.send?.(app.getHttpServer().address());
}
main();
