# docs/guide/runbook.md has a section for each alert, under its name.
# A critical alert means that users get errors or records are lost. Under a warning, answers are
# still right, but cost more or come later.
groups:
  - name: actstore
    rules:
      - alert: ActstoreDown
        expr: |
          up == 0 and on (job, instance) last_over_time(actstore_uptime_seconds[1d])
          or absent(actstore_uptime_seconds)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: An actstore process cannot be scraped, or there is none.

      - alert: ActstoreNotReady
        expr: actstore_ready == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The store does not answer this process.

      - alert: ActstoreHttpErrors
        expr: |
          sum by (job) (rate(actstore_http_requests_total{code=~"5.."}[5m]))
          / sum by (job) (rate(actstore_http_requests_total[5m])) > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of requests get a 500 or 503.

      - alert: ActstoreHttpSlow
        expr: |
          histogram_quantile(0.99,
            sum by (job, le) (rate(actstore_http_request_duration_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of requests take more than 2.5 s.

      - alert: ActstoreOperationsFailing
        expr: |
          increase(actstore_operation_failures_total{status=~"corrupt|denied|full|no_memory|setup"}[15m])
          > 0
        labels:
          severity: critical
        annotations:
          summary: Operations fail in a way that repeating will not cure.

      - alert: ActstoreThrottled
        expr: |
          sum by (job, container) (rate(actstore_throttled_total[5m]))
          / sum by (job, container) (rate(actstore_requests_total[5m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Cosmos DB refuses over 5% of the requests to a container.

      # Only servers have the HTTP metrics, so this and later rules tell them from persisters by one.
      - alert: ActstoreViewStale
        expr: |
          max by (job) (actstore_watermark_age_seconds and actstore_http_request_duration_seconds_count)
          > 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The view is over a minute behind, so polls go to the primary.

      - alert: ActstoreViewUnused
        expr: |
          sum by (job, reason) (rate(actstore_answers_total{
            reason=~"multi_region|no_watermark|not_initialised|primary_changed|view_failed"}[5m]))
          / ignoring (reason) group_left sum by (job) (rate(actstore_answers_total[5m])) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The view cannot be used for over a quarter of the lists.

      - alert: ActstoreNoActivePersister
        expr: |
          max by (job) (actstore_persist_active unless actstore_http_request_duration_seconds_count)
          == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: All persisters of a job stand by, or are cut off.

      - alert: ActstorePersisterBehind
        expr: |
          min by (job) (actstore_persist_lag_seconds unless actstore_http_request_duration_seconds_count)
          > 600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A persister is over 10 minutes behind.

      # A loss is mostly found at a start, before the first scrape, so it need not show as a rise.
      - alert: ActstoreRecordsLost
        expr: |
          increase(actstore_persist_lost_total[1h]) > 0
          or actstore_persist_lost_total > 0 and actstore_uptime_seconds < 3600
        labels:
          severity: critical
        annotations:
          summary: A source dropped records before the persister read them.

      - alert: ActstoreMessagesSetAside
        expr: |
          increase(actstore_persist_set_aside_total[1h]) > 0
          or actstore_persist_set_aside_total > 0 and actstore_uptime_seconds < 3600
        labels:
          severity: warning
        annotations:
          summary: A persister met messages that can never be stored.
