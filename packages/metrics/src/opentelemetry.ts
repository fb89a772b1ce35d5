import { type Meter, type MeterProvider, metrics } from '@opentelemetry/api';
import { checkFields, invalid, type Limiter } from '@tallygate/core';
import type { Labels } from './instruments.js';
import { record } from './record.js';

/** The options of `collectMetrics`. */
export interface MetricsOptions {
  /** Default the global one, whenever the SDK starts. */
  meterProvider?: MeterProvider;
}

const FIELDS: ReadonlySet<string> = new Set<keyof MetricsOptions>(['meterProvider']);

/** Gives the instrument of the present provider. The global one discards everything until the SDK replaces it. */
function following<Instrument>(
  given: MeterProvider | undefined,
  create: (meter: Meter) => Instrument,
): () => Instrument {
  let provider = given ?? metrics.getMeterProvider();
  let instrument = create(provider.getMeter('tallygate'));
  return () => {
    const present = given ?? metrics.getMeterProvider();
    if (present !== provider) instrument = create(present.getMeter('tallygate'));
    provider = present;
    return instrument;
  };
}

/**
 * Records a limiter's metrics with the OpenTelemetry meter `tallygate`. Returns a function that stops recording.
 *
 * @example
 * const stop = collectMetrics(limiter, { meterProvider });
 */
export function collectMetrics(limiter: Limiter, options: MetricsOptions = {}): () => void {
  checkFields('collectMetrics', options, FIELDS);
  const { meterProvider = metrics.getMeterProvider() } = options;
  if (typeof meterProvider?.getMeter !== 'function') {
    throw invalid('meterProvider', meterProvider, 'is not valid: give an OpenTelemetry MeterProvider');
  }
  const given = options.meterProvider;

  return record(limiter, meterProvider, {
    counter({ name, help }) {
      const counter = following(given, (meter) => meter.createCounter(name, { description: help }));
      return (amount, labels) => counter().add(amount, labels);
    },
    gauge({ name, help }) {
      const levels = new Map<string, readonly [number, Labels]>();
      const gauge = following(given, (meter) => {
        const created = meter.createUpDownCounter(name, { description: help });
        // What was raised under an earlier provider will be lowered under this one.
        for (const [level, labels] of levels.values()) created.add(level, labels);
        return created;
      });
      return (change, labels) => {
        gauge().add(change, labels);
        const id = JSON.stringify(labels);
        levels.set(id, [(levels.get(id)?.[0] ?? 0) + change, labels]);
      };
    },
    histogram({ name, help, unit, buckets }) {
      const advice = { explicitBucketBoundaries: [...buckets] };
      const histogram = following(given, (meter) => meter.createHistogram(name, { description: help, unit, advice }));
      return (value) => histogram().record(value);
    },
  });
}
