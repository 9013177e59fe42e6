# promtool test rules alerts_test.yml. A check without exp_alerts expects none.
rule_files:
  - alerts.yml

tests:
  - name: a process dies, and another program's failure is not ours
    interval: 1m
    input_series:
      - series: up{job="serve",instance="a"}
        values: 1x5 0x10
      - series: actstore_uptime_seconds{job="serve",instance="a"}
        values: 0+60x5 stale
      - series: up{job="serve",instance="b"}
        values: 1x15
      - series: actstore_uptime_seconds{job="serve",instance="b"}
        values: 0+60x15
      - series: up{job="other",instance="c"}
        values: 0x15
    alert_rule_test:
      - eval_time: 7m
        alertname: ActstoreDown
      - eval_time: 9m
        alertname: ActstoreDown
        exp_alerts:
          - exp_labels: {severity: critical, job: serve, instance: a}
            exp_annotations:
              summary: An actstore process cannot be scraped, or there is none.

  - name: nothing is scraped at all
    interval: 1m
    input_series:
      - series: up{job="other",instance="c"}
        values: 1x5
    alert_rule_test:
      - eval_time: 3m
        alertname: ActstoreDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: An actstore process cannot be scraped, or there is none.

  - name: a blip is passed over, and an outage is not
    interval: 1m
    input_series:
      - series: actstore_ready{job="serve",instance="a"}
        values: 1 0 1 1 0 0 0
    alert_rule_test:
      - eval_time: 2m
        alertname: ActstoreNotReady
      - eval_time: 6m
        alertname: ActstoreNotReady
        exp_alerts:
          - exp_labels: {severity: critical, job: serve, instance: a}
            exp_annotations:
              summary: The store does not answer this process.

  - name: the server's errors count, and the clients' do not
    interval: 1m
    input_series:
      - series: actstore_http_requests_total{job="bad",instance="a",code="200"}
        values: 0+90x20
      - series: actstore_http_requests_total{job="bad",instance="a",code="503"}
        values: 0+10x20
      - series: actstore_http_requests_total{job="good",instance="b",code="401"}
        values: 0+50x20
      - series: actstore_http_requests_total{job="good",instance="b",code="500"}
        values: 0+1x20
      - series: actstore_http_requests_total{job="idle",instance="c",code="500"}
        values: 0x20
    alert_rule_test:
      - eval_time: 15m
        alertname: ActstoreHttpErrors
        exp_alerts:
          - exp_labels: {severity: critical, job: bad}
            exp_annotations:
              summary: Over 5% of requests get a 500 or 503.

  - name: the slowest hundredth
    interval: 1m
    input_series:
      - series: actstore_http_request_duration_seconds_bucket{job="slow",instance="a",le="2.5"}
        values: 0+95x20
      - series: actstore_http_request_duration_seconds_bucket{job="slow",instance="a",le="10"}
        values: 0+100x20
      - series: actstore_http_request_duration_seconds_bucket{job="slow",instance="a",le="+Inf"}
        values: 0+100x20
      - series: actstore_http_request_duration_seconds_bucket{job="quick",instance="a",le="2.5"}
        values: 0+999x20
      - series: actstore_http_request_duration_seconds_bucket{job="quick",instance="a",le="10"}
        values: 0+1000x20
      - series: actstore_http_request_duration_seconds_bucket{job="quick",instance="a",le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - eval_time: 15m
        alertname: ActstoreHttpSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: slow}
            exp_annotations:
              summary: Over 1% of requests take more than 2.5 s.

  - name: only failures that need a person
    interval: 1m
    input_series:
      - series: actstore_operation_failures_total{job="serve",instance="a",status="corrupt"}
        values: 0x4 1x30
      - series: actstore_operation_failures_total{job="serve",instance="a",status="not_found"}
        values: 0+9x35
    alert_rule_test:
      - eval_time: 4m
        alertname: ActstoreOperationsFailing
      - eval_time: 6m
        alertname: ActstoreOperationsFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: serve, instance: a, status: corrupt}
            exp_annotations:
              summary: Operations fail in a way that repeating will not cure.
      - eval_time: 25m
        alertname: ActstoreOperationsFailing

  - name: one container is short of throughput
    interval: 1m
    input_series:
      - series: actstore_requests_total{job="persist",instance="a",container="view"}
        values: 0+100x30
      - series: actstore_throttled_total{job="persist",instance="a",container="view"}
        values: 0+20x30
      - series: actstore_requests_total{job="persist",instance="a",container="primary"}
        values: 0+100x30
      - series: actstore_throttled_total{job="persist",instance="a",container="primary"}
        values: 0+1x30
    alert_rule_test:
      - eval_time: 10m
        alertname: ActstoreThrottled
      - eval_time: 20m
        alertname: ActstoreThrottled
        exp_alerts:
          - exp_labels: {severity: warning, job: persist, container: view}
            exp_annotations:
              summary: Cosmos DB refuses over 5% of the requests to a container.

  - name: the persister stops, as a server sees it
    interval: 1m
    input_series:
      - series: actstore_http_request_duration_seconds_count{job="serve",instance="a"}
        values: 0x30
      - series: actstore_watermark_age_seconds{job="serve",instance="a"}
        values: 8x4 68+60x25
      - series: actstore_persist_lag_seconds{job="serve",instance="a"}
        values: 700x30
      - series: actstore_persist_active{job="serve",instance="a"}
        values: 0x30
      - series: actstore_watermark_age_seconds{job="archive",instance="b"}
        values: 900x30
    alert_rule_test:
      - eval_time: 8m
        alertname: ActstoreViewStale
      - eval_time: 11m
        alertname: ActstoreViewStale
        exp_alerts:
          - exp_labels: {severity: warning, job: serve}
            exp_annotations:
              summary: The view is over a minute behind, so polls go to the primary.
      - eval_time: 30m
        alertname: ActstoreNoActivePersister
      - eval_time: 30m
        alertname: ActstorePersisterBehind

  - name: the view is missing, unlike lists that must be fresh
    interval: 1m
    input_series:
      - series: actstore_answers_total{job="serve",instance="a",reason="not_initialised"}
        values: 0+40x20
      - series: actstore_answers_total{job="serve",instance="a",reason="fresh"}
        values: 0+55x20
      - series: actstore_answers_total{job="serve",instance="a",reason="view_failed"}
        values: 0+5x20
    alert_rule_test:
      - eval_time: 20m
        alertname: ActstoreViewUnused
        exp_alerts:
          - exp_labels: {severity: warning, job: serve, reason: not_initialised}
            exp_annotations:
              summary: The view cannot be used for over a quarter of the lists.

  - name: a standby takes over in one job, and not in the other
    interval: 1m
    input_series:
      - series: actstore_persist_active{job="view",instance="a"}
        values: 1x4 0x10
      - series: actstore_persist_active{job="view",instance="b"}
        values: 0x5 1x9
      - series: actstore_persist_active{job="archive",instance="c"}
        values: 1x4 0x10
    alert_rule_test:
      - eval_time: 9m
        alertname: ActstoreNoActivePersister
      - eval_time: 12m
        alertname: ActstoreNoActivePersister
        exp_alerts:
          - exp_labels: {severity: warning, job: archive}
            exp_annotations:
              summary: All persisters of a job stand by, or are cut off.

  - name: a job is behind only if all its persisters say so
    interval: 1m
    input_series:
      - series: actstore_persist_lag_seconds{job="view",instance="a"}
        values: 8x20
      - series: actstore_persist_lag_seconds{job="view",instance="cut-off"}
        values: 900x20
      - series: actstore_persist_lag_seconds{job="archive",instance="c"}
        values: 900x20
    alert_rule_test:
      - eval_time: 20m
        alertname: ActstorePersisterBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: archive}
            exp_annotations:
              summary: A persister is over 10 minutes behind.

  - name: lost counts at a start and later, for an hour
    interval: 1m
    input_series:
      - series: actstore_persist_lost_total{job="p",instance="new"}
        values: 3x90
      - series: actstore_uptime_seconds{job="p",instance="new"}
        values: 10+60x90
      - series: actstore_persist_lost_total{job="p",instance="old"}
        values: 0x69 1x20
      - series: actstore_uptime_seconds{job="p",instance="old"}
        values: 9000+60x90
    alert_rule_test:
      - eval_time: 1m
        alertname: ActstoreRecordsLost
        exp_alerts:
          - exp_labels: {severity: critical, job: p, instance: new}
            exp_annotations:
              summary: A source dropped records before the persister read them.
      - eval_time: 65m
        alertname: ActstoreRecordsLost
      - eval_time: 75m
        alertname: ActstoreRecordsLost
        exp_alerts:
          - exp_labels: {severity: critical, job: p, instance: old}
            exp_annotations:
              summary: A source dropped records before the persister read them.

  - name: set_aside counts at a start and later, for an hour
    interval: 1m
    input_series:
      - series: actstore_persist_set_aside_total{job="p",instance="new"}
        values: 3x90
      - series: actstore_uptime_seconds{job="p",instance="new"}
        values: 10+60x90
      - series: actstore_persist_set_aside_total{job="p",instance="old"}
        values: 0x69 1x20
      - series: actstore_uptime_seconds{job="p",instance="old"}
        values: 9000+60x90
    alert_rule_test:
      - eval_time: 1m
        alertname: ActstoreMessagesSetAside
        exp_alerts:
          - exp_labels: {severity: warning, job: p, instance: new}
            exp_annotations:
              summary: A persister met messages that can never be stored.
      - eval_time: 65m
        alertname: ActstoreMessagesSetAside
      - eval_time: 75m
        alertname: ActstoreMessagesSetAside
        exp_alerts:
          - exp_labels: {severity: warning, job: p, instance: old}
            exp_annotations:
              summary: A persister met messages that can never be stored.
