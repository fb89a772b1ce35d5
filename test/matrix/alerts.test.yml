# For `promtool test rules`. Each rule has a series just over its threshold and one just under.
rule_files:
  - ../../monitoring/alerts.yml
evaluation_interval: 1m

tests:
  - name: over 5% refused fires after ten minutes; 4%, a shadow and a quiet limit do not
    interval: 1m
    input_series:
      - { series: 'tallygate_decisions_total{job="app",instance="a",limit="over",outcome="allowed"}', values: 0+940x30 }
      - { series: 'tallygate_decisions_total{job="app",instance="b",limit="over",outcome="refused"}', values: 0+60x30 }
      - { series: 'tallygate_decisions_total{job="app",limit="under",outcome="allowed"}', values: 0+960x30 }
      - { series: 'tallygate_decisions_total{job="app",limit="under",outcome="refused"}', values: 0+40x30 }
      - { series: 'tallygate_decisions_total{job="app",limit="trial",outcome="shadow-refused"}', values: 0+900x30 }
      - { series: 'tallygate_decisions_total{job="app",limit="quiet",outcome="refused"}', values: 0+2x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: TallygateRefusing, exp_alerts: [] }
      - eval_time: 20m
        alertname: TallygateRefusing
        exp_alerts:
          - exp_labels: { job: app, limit: over, severity: warning }
            exp_annotations:
              summary: The limit over refuses 6% of its decisions.
              description: See whether it is one user or many with tallygate top.

  - name: over 5% failed fires after two minutes; 4% does not
    interval: 1m
    input_series:
      - { series: 'tallygate_decisions_total{job="over",limit="api",outcome="allowed"}', values: 0+940x30 }
      - { series: 'tallygate_decisions_total{job="over",limit="api",outcome="error"}', values: 0+60x30 }
      - { series: 'tallygate_decisions_total{job="under",limit="api",outcome="refused"}', values: 0+960x30 }
      - { series: 'tallygate_decisions_total{job="under",limit="api",outcome="error"}', values: 0+40x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: TallygateFailing, exp_alerts: [] }
      - eval_time: 4m
        alertname: TallygateFailing
        exp_alerts:
          - exp_labels: { job: over, severity: critical }
            exp_annotations:
              summary: The store fails 6% of decisions.
              description: The app's STORE_OUTAGE warning names the cause. Run tallygate doctor.

  - name: 2% of calls over 10 ms fires; 0.5% does not
    interval: 1m
    input_series:
      - { series: 'tallygate_store_duration_seconds_bucket{job="over",le="0.01"}', values: 0+980x30 }
      - { series: 'tallygate_store_duration_seconds_bucket{job="over",le="0.025"}', values: 0+1000x30 }
      - { series: 'tallygate_store_duration_seconds_bucket{job="over",le="+Inf"}', values: 0+1000x30 }
      - { series: 'tallygate_store_duration_seconds_bucket{job="under",le="0.01"}', values: 0+995x30 }
      - { series: 'tallygate_store_duration_seconds_bucket{job="under",le="0.025"}', values: 0+1000x30 }
      - { series: 'tallygate_store_duration_seconds_bucket{job="under",le="+Inf"}', values: 0+1000x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: TallygateStoreSlow, exp_alerts: [] }
      - eval_time: 20m
        alertname: TallygateStoreSlow
        exp_alerts:
          - exp_labels: { job: over, severity: warning }
            exp_annotations:
              summary: One call to Redis in a hundred takes over 17.5ms.
              description: Run tallygate doctor next to the app. If Redis is quick from there, look at the app's event loop.

  - name: lasting degraded decisions fire; one hiccup does not
    interval: 1m
    input_series:
      - {
          series: 'tallygate_degraded_decisions_total{job="lasting",limit="api",outcome="allowed"}',
          values: 0+1x10 10+0x20,
        }
      - {
          series: 'tallygate_degraded_decisions_total{job="hiccup",limit="api",outcome="allowed"}',
          values: 0 0 500+0x28,
        }
    alert_rule_test:
      - { eval_time: 5m, alertname: TallygateDegraded, exp_alerts: [] }
      - eval_time: 7m
        alertname: TallygateDegraded
        exp_alerts:
          - exp_labels: { job: lasting, severity: warning }
            exp_annotations:
              summary: Decisions are being made by onStoreError, without Redis.
              description: Limits are not exact meanwhile. Run tallygate doctor.
      - { eval_time: 15m, alertname: TallygateDegraded, exp_alerts: [] }

  - name: a single corrupt value fires at once; an outage does not
    interval: 1m
    input_series:
      - { series: 'tallygate_store_errors_total{job="corrupt",code="CORRUPT_VALUE"}', values: 0 0 0 1+0x30 }
      - { series: 'tallygate_store_errors_total{job="outage",code="STORE_UNAVAILABLE"}', values: 0+50x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: TallygateCorruptValue, exp_alerts: [] }
      - eval_time: 3m
        alertname: TallygateCorruptValue
        exp_alerts:
          - exp_labels: { job: corrupt, severity: warning }
            exp_annotations:
              summary: A key holds a value that Tallygate did not write.
              description: Every decision on that key fails until it is reset. tallygate doctor lists it.
      - { eval_time: 20m, alertname: TallygateCorruptValue, exp_alerts: [] }

  - name: 81% of maxmemory fires; 79% and no maxmemory do not
    interval: 1m
    input_series:
      - { series: 'redis_memory_used_bytes{instance="over"}', values: 81+0x10 }
      - { series: 'redis_memory_max_bytes{instance="over"}', values: 100+0x10 }
      - { series: 'redis_memory_used_bytes{instance="under"}', values: 79+0x10 }
      - { series: 'redis_memory_max_bytes{instance="under"}', values: 100+0x10 }
      - { series: 'redis_memory_used_bytes{instance="unbounded"}', values: 500+0x10 }
      - { series: 'redis_memory_max_bytes{instance="unbounded"}', values: 0+0x10 }
    alert_rule_test:
      - { eval_time: 4m, alertname: TallygateRedisMemory, exp_alerts: [] }
      - eval_time: 6m
        alertname: TallygateRedisMemory
        exp_alerts:
          - exp_labels: { instance: over, severity: warning }
            exp_annotations:
              summary: Redis at over uses 81% of maxmemory.
              description: When it is full, Redis fails decisions or evicts counts. Raise maxmemory.
