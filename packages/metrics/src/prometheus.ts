import { checkFields, invalid, type Limiter } from '@tallygate/core';
import { Counter, Gauge, Histogram, type Registry, type RegistryContentType, register } from 'prom-client';
import { record } from './record.js';

/** The options of `collectMetrics`. */
export interface MetricsOptions {
  /** Default prom-client's global `register`. Limiters that share a registry share its series. */
  registry?: Registry<RegistryContentType>;
}

const FIELDS: ReadonlySet<string> = new Set<keyof MetricsOptions>(['registry']);

/**
 * Records a limiter's metrics in a prom-client registry. Returns a function that stops recording.
 *
 * @example
 * collectMetrics(limiter);
 * app.get('/metrics', async (_req, res) => void res.type(register.contentType).send(await register.metrics()));
 */
export function collectMetrics(limiter: Limiter, options: MetricsOptions = {}): () => void {
  checkFields('collectMetrics', options, FIELDS);
  const { registry = register } = options;
  if (typeof registry?.getSingleMetric !== 'function') {
    throw invalid('registry', registry, 'is not valid: give a prom-client Registry');
  }
  const registers = [registry as Registry];

  return record(limiter, registry, {
    counter({ name: dotted, help, labels: labelNames }) {
      const name = `${dotted.replaceAll('.', '_')}_total`;
      const known = registry.getSingleMetric(name) as Counter | undefined;
      const counter = known ?? new Counter({ name, help, labelNames, registers });
      return (amount, labels) => counter.inc(labels, amount);
    },
    gauge({ name: dotted, help, labels: labelNames }) {
      const name = dotted.replaceAll('.', '_');
      const gauge =
        (registry.getSingleMetric(name) as Gauge | undefined) ?? new Gauge({ name, help, labelNames, registers });
      return (change, labels) => gauge.inc(labels, change);
    },
    histogram({ name: dotted, help, unit, buckets }) {
      const name = dotted.replaceAll('.', '_') + (unit ? '_seconds' : '');
      const known = registry.getSingleMetric(name) as Histogram | undefined;
      const histogram = known ?? new Histogram({ name, help, buckets: [...buckets], registers });
      return (value) => histogram.observe(value);
    },
  });
}
