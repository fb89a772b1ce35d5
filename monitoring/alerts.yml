# Alert rules for Tallygate. docs/monitoring.md says what to do about each.
groups:
  - name: tallygate
    rules:
      # The floor of one refusal in ten seconds keeps a single user of a quiet limit from raising it.
      - alert: TallygateRefusing
        expr: |
          sum by (job, limit) (rate(tallygate_decisions_total{outcome="refused"}[5m]))
            / sum by (job, limit) (rate(tallygate_decisions_total[5m])) > 0.05
          and sum by (job, limit) (rate(tallygate_decisions_total{outcome="refused"}[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The limit {{ $labels.limit }} refuses {{ $value | humanizePercentage }} of its decisions."
          description: See whether it is one user or many with tallygate top.

      - alert: TallygateFailing
        expr: |
          sum by (job) (rate(tallygate_decisions_total{outcome="error"}[5m]))
            / sum by (job) (rate(tallygate_decisions_total[5m])) > 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The store fails {{ $value | humanizePercentage }} of decisions."
          description: The app's STORE_OUTAGE warning names the cause. Run tallygate doctor.

      - alert: TallygateStoreSlow
        expr: |
          histogram_quantile(0.99, sum by (job, le) (rate({__name__=~"tallygate_store_duration(_seconds)?_bucket"}[5m]))) > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One call to Redis in a hundred takes over {{ $value | humanizeDuration }}."
          description: Run tallygate doctor next to the app. If Redis is quick from there, look at the app's event loop.

      # The range is shorter than `for`, so a single hiccup never fires it.
      - alert: TallygateDegraded
        expr: sum by (job) (rate(tallygate_degraded_decisions_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Decisions are being made by onStoreError, without Redis.
          description: Limits are not exact meanwhile. Run tallygate doctor.

      - alert: TallygateCorruptValue
        expr: sum by (job) (increase(tallygate_store_errors_total{code="CORRUPT_VALUE"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A key holds a value that Tallygate did not write.
          description: Every decision on that key fails until it is reset. tallygate doctor lists it.

      - alert: TallygateCounterFailing
        expr: |
          sum by (job, counter) (rate(tallygate_counter_operations_total{status="error"}[5m]))
            / sum by (job, counter) (rate(tallygate_counter_operations_total[5m])) > 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls of the counter {{ $labels.counter }} fail."
          description: The app's STORE_OUTAGE warning names the cause. Run tallygate doctor.

      - alert: TallygateCounterRejecting
        expr: |
          sum by (job, counter) (rate(tallygate_counter_operations_total{status="exhausted"}[5m]))
            / sum by (job, counter) (rate(tallygate_counter_operations_total{method=~"add|transfer"}[5m])) > 0.05
          and sum by (job, counter) (rate(tallygate_counter_operations_total{status="exhausted"}[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The counter {{ $labels.counter }} rejects {{ $value | humanizePercentage }} of its changes."
          description: They would pass one of its bounds. Look at a key with tallygate inspect.

      # A counter is a `limit` in a decision, and a `counter` in its own methods.
      - alert: TallygateStockMissing
        expr: |
          sum by (job, limit) (rate(tallygate_refusals_total{reason="missing"}[5m]))
            / sum by (job, limit) (rate(tallygate_decisions_total[5m])) > 0.05
          or sum by (job, limit) (label_replace(rate(tallygate_counter_operations_total{status="missing"}[5m]), "limit", "$1", "counter", "(.*)"))
            / sum by (job, limit) (label_replace(rate(tallygate_counter_operations_total{method=~"add|transfer"}[5m]), "limit", "$1", "counter", "(.*)")) > 0.05
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls on {{ $labels.limit }} find no stock on record."
          description: It is not sold out, but was never set or has been lost. Run tallygate doctor, then set it again.

      - alert: TallygateSettlingLate
        expr: |
          sum by (job, limit) (rate(tallygate_reservations_total{status=~"late|missed"}[5m]))
            / sum by (job, limit) (rate(tallygate_reservations_total{status=~"settled|late|missed"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the settlements of {{ $labels.limit }} come after the hold has ended."
          description: Lengthen hold, or extend it with amend while the work goes on.

      - alert: TallygateWaitsRefused
        expr: |
          sum by (job, limit) (rate(tallygate_waits_total{status="refused"}[5m]))
            / sum by (job, limit) (rate(tallygate_waits_total[5m])) > 0.05
          and sum by (job, limit) (rate(tallygate_waits_total{status="refused"}[5m])) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the waits for {{ $labels.limit }} end in a refusal."
          description: More work arrives than the limit lets through within maxWait.

      - alert: TallygateShedding
        expr: sum by (job, cause) (rate(tallygate_shed_requests_total[2m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Requests are being shed for the cause {{ $labels.cause }}."
          description: For hot-key, find the key with tallygate top --refused and block it. For overload, Redis or the app needs more capacity.

      # Every decision across slots has a step or two under way, so a few are normal.
      - alert: TallygateStepsPilingUp
        expr: sum by (job) (tallygate_unfinished_steps) > 1000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Over 1,000 steps that end a decision are waiting for Redis.
          description: They are given up after two minutes. Look for a node that is down with tallygate doctor.

      - alert: TallygateStepsAbandoned
        expr: sum by (job) (increase(tallygate_abandoned_steps_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A decision could not be finished or taken back.
          description: A key may be charged for a call that failed. The app's CLEANUP_FAILED warning names the cause.

      # These two metrics come from redis_exporter. Without maxmemory, the maximum is 0.
      - alert: TallygateRedisMemory
        expr: redis_memory_used_bytes / (redis_memory_max_bytes > 0) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Redis at {{ $labels.instance }} uses {{ $value | humanizePercentage }} of maxmemory."
          description: When it is full, Redis fails decisions or evicts counts. Raise maxmemory.
