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

  - name: over 5% of counter calls failing fires, with no decision made; 4% does not
    interval: 1m
    input_series:
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="points",method="add",status="error"}',
          values: 0+60x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="points",method="add",status="ok"}',
          values: 0+940x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="under",counter="points",method="add",status="error"}',
          values: 0+40x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="under",counter="points",method="add",status="ok"}',
          values: 0+960x30,
        }
    alert_rule_test:
      - { eval_time: 2m, alertname: TallygateCounterFailing, exp_alerts: [] }
      - eval_time: 4m
        alertname: TallygateCounterFailing
        exp_alerts:
          - exp_labels: { job: over, counter: points, severity: critical }
            exp_annotations:
              summary: 6% of the calls of the counter points fail.
              description: The app's STORE_OUTAGE warning names the cause. Run tallygate doctor.

  - name: over 5% of changes rejected fires, however many reads there are; 4% and a quiet counter do not
    interval: 1m
    input_series:
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="points",method="add",status="exhausted"}',
          values: 0+60x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="points",method="add",status="ok"}',
          values: 0+940x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="under",counter="points",method="add",status="exhausted"}',
          values: 0+40x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="under",counter="points",method="add",status="ok"}',
          values: 0+960x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="points",method="get",status="ok"}',
          values: 0+9000x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="quiet",counter="points",method="add",status="exhausted"}',
          values: 0+2x30,
        }
    alert_rule_test:
      - { eval_time: 10m, alertname: TallygateCounterRejecting, exp_alerts: [] }
      - eval_time: 12m
        alertname: TallygateCounterRejecting
        exp_alerts:
          - exp_labels: { job: over, counter: points, severity: warning }
            exp_annotations:
              summary: The counter points rejects 6% of its changes.
              description: They would pass one of its bounds. Look at a key with tallygate inspect.

  - name: over 5% missing fires, in decisions or in add; 4% and sold out do not
    interval: 1m
    input_series:
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="seats",method="add",status="missing"}',
          values: 0+60x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="over",counter="seats",method="add",status="ok"}',
          values: 0+940x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="under",counter="seats",method="add",status="missing"}',
          values: 0+40x30,
        }
      - {
          series: 'tallygate_counter_operations_total{job="under",counter="seats",method="add",status="ok"}',
          values: 0+960x30,
        }
      - { series: 'tallygate_refusals_total{job="lost",limit="stock",reason="missing"}', values: 0+60x30 }
      - { series: 'tallygate_decisions_total{job="lost",limit="stock",outcome="refused"}', values: 0+1000x30 }
      - { series: 'tallygate_refusals_total{job="sold",limit="stock",reason="exhausted"}', values: 0+1000x30 }
      - { series: 'tallygate_decisions_total{job="sold",limit="stock",outcome="refused"}', values: 0+1000x30 }
    alert_rule_test:
      - { eval_time: 2m, alertname: TallygateStockMissing, exp_alerts: [] }
      - eval_time: 4m
        alertname: TallygateStockMissing
        exp_alerts:
          - exp_labels: { job: over, limit: seats, severity: critical }
            exp_annotations:
              summary: 6% of the calls on seats find no stock on record.
              description: It is not sold out, but was never set or has been lost. Run tallygate doctor, then set it again.
          - exp_labels: { job: lost, limit: stock, severity: critical }
            exp_annotations:
              summary: 6% of the calls on stock find no stock on record.
              description: It is not sold out, but was never set or has been lost. Run tallygate doctor, then set it again.

  - name: over 5% of settlements late or missed fires; 4% does not
    interval: 1m
    input_series:
      - { series: 'tallygate_reservations_total{job="over",limit="tokens",status="missed"}', values: 0+60x30 }
      - { series: 'tallygate_reservations_total{job="over",limit="tokens",status="settled"}', values: 0+940x30 }
      - { series: 'tallygate_reservations_total{job="under",limit="tokens",status="missed"}', values: 0+40x30 }
      - { series: 'tallygate_reservations_total{job="under",limit="tokens",status="settled"}', values: 0+960x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TallygateSettlingLate, exp_alerts: [] }
      - eval_time: 12m
        alertname: TallygateSettlingLate
        exp_alerts:
          - exp_labels: { job: over, limit: tokens, severity: warning }
            exp_annotations:
              summary: 6% of the settlements of tokens come after the hold has ended.
              description: Lengthen hold, or extend it with amend while the work goes on.

  - name: over 5% of waits refused fires; 4% does not
    interval: 1m
    input_series:
      - { series: 'tallygate_waits_total{job="over",limit="vendor",status="refused"}', values: 0+60x30 }
      - { series: 'tallygate_waits_total{job="over",limit="vendor",status="allowed"}', values: 0+940x30 }
      - { series: 'tallygate_waits_total{job="under",limit="vendor",status="refused"}', values: 0+40x30 }
      - { series: 'tallygate_waits_total{job="under",limit="vendor",status="allowed"}', values: 0+960x30 }
    alert_rule_test:
      - { eval_time: 10m, alertname: TallygateWaitsRefused, exp_alerts: [] }
      - eval_time: 12m
        alertname: TallygateWaitsRefused
        exp_alerts:
          - exp_labels: { job: over, limit: vendor, severity: warning }
            exp_annotations:
              summary: 6% of the waits for vendor end in a refusal.
              description: More work arrives than the limit lets through within maxWait.

  - name: lasting shedding fires; one burst does not
    interval: 1m
    input_series:
      - { series: 'tallygate_shed_requests_total{job="lasting",cause="overload"}', values: 0+1x30 }
      - { series: 'tallygate_shed_requests_total{job="burst",cause="hot-key"}', values: 0 0 500+0x28 }
    alert_rule_test:
      - { eval_time: 5m, alertname: TallygateShedding, exp_alerts: [] }
      - eval_time: 7m
        alertname: TallygateShedding
        exp_alerts:
          - exp_labels: { job: lasting, cause: overload, severity: warning }
            exp_annotations:
              summary: Requests are being shed for the cause overload.
              description: For hot-key, find the key with tallygate top --refused and block it. For overload, Redis or the app needs more capacity.

  - name: over 1,000 unfinished steps fire; 1,000 do not
    interval: 1m
    input_series:
      - { series: 'tallygate_unfinished_steps{job="over"}', values: 0 1001+0x30 }
      - { series: 'tallygate_unfinished_steps{job="under"}', values: 1000+0x30 }
    alert_rule_test:
      - { eval_time: 1m, alertname: TallygateStepsPilingUp, exp_alerts: [] }
      - eval_time: 3m
        alertname: TallygateStepsPilingUp
        exp_alerts:
          - exp_labels: { job: over, severity: warning }
            exp_annotations:
              summary: Over 1,000 steps that end a decision are waiting for Redis.
              description: They are given up after two minutes. Look for a node that is down with tallygate doctor.

  - name: a single abandoned step fires at once
    interval: 1m
    input_series:
      - { series: 'tallygate_abandoned_steps_total{job="one"}', values: 0 1+0x30 }
      - { series: 'tallygate_abandoned_steps_total{job="none"}', values: 0+0x30 }
    alert_rule_test:
      - { eval_time: 0m, alertname: TallygateStepsAbandoned, exp_alerts: [] }
      - eval_time: 2m
        alertname: TallygateStepsAbandoned
        exp_alerts:
          - exp_labels: { job: one, severity: warning }
            exp_annotations:
              summary: A decision could not be finished or taken back.
              description: A key may be charged for a call that failed. The app's CLEANUP_FAILED warning names the cause.
