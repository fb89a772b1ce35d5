import { type MeterProvider, metrics } from '@opentelemetry/api';
import { checkFields, invalid, type Limiter } from '@tallygate/core';
import { record } from './record.js';

/** The options of `collectMetrics`. */
export interface MetricsOptions {
  /** Default the global one, as it is at the time of the call: start the SDK first. */
  meterProvider?: MeterProvider;
}

const FIELDS: ReadonlySet<string> = new Set<keyof MetricsOptions>(['meterProvider']);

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
  const meter = meterProvider.getMeter('tallygate');

  return record(limiter, meterProvider, {
    counter({ name, help }) {
      const counter = meter.createCounter(name, { description: help });
      return (amount, labels) => counter.add(amount, labels);
    },
    gauge({ name, help }) {
      const gauge = meter.createUpDownCounter(name, { description: help });
      return (change, labels) => gauge.add(change, labels);
    },
    histogram({ name, help, unit, buckets }) {
      const advice = { explicitBucketBoundaries: [...buckets] };
      const histogram = meter.createHistogram(name, { description: help, unit, advice });
      return (value) => histogram.record(value);
    },
  });
}
