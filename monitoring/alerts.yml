# Alert rules for Tallygate. docs/monitoring.md describes them, and docs/operations.md says what to do.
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
          histogram_quantile(0.99, sum by (job, le) (rate(tallygate_store_duration_seconds_bucket[5m]))) > 0.01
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

      # These two metrics come from redis_exporter. Without maxmemory, the maximum is 0.
      - alert: TallygateRedisMemory
        expr: redis_memory_used_bytes / (redis_memory_max_bytes > 0) > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Redis at {{ $labels.instance }} uses {{ $value | humanizePercentage }} of maxmemory."
          description: When it is full, Redis fails decisions or evicts counts. Raise maxmemory.
