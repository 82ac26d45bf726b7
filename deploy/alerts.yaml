# These are rules for Prometheus. docs/operations.md says what to do when each fires.
groups:
  - name: candor
    rules:
      - alert: CandorHasNoLeader
        expr: 'sum(candor_leader) != 1 or absent(candor_leader)'
        for: 1m
        annotations: {summary: No server schedules.}
      - alert: CandorDatabaseDown
        expr: 'min(candor_database_up) == 0'
        for: 1m
        annotations: {summary: A server cannot reach Postgres.}
      - alert: CandorCommitsSlow
        expr: 'histogram_quantile(0.99, sum by (le) (rate(candor_commit_seconds_bucket[5m]))) > 1'
        for: 10m
        annotations: {summary: Commits take over a second.}
      - alert: CandorTurnsRequestsAway
        expr: 'sum(rate(candor_http_requests_total{code=~"429|5.."}[5m])) > 1'
        for: 10m
        annotations: {summary: Requests are refused or fail.}
      - alert: CandorNodesSilent
        expr: 'sum(candor_nodes{state=~"NOT_RESPONDING|LOST"}) > 0'
        for: 10m
        annotations: {summary: Nodes do not answer.}
      - alert: CandorDevicesUnusable
        expr: 'sum(candor_devices_unusable) > 0'
        for: 15m
        annotations: {summary: Devices are unhealthy or set aside.}
      - alert: CandorJobsNeedAnAdmin
        expr: 'sum(candor_jobs_waiting{blocker=~"NEVER_FITS|NOT_PERMITTED|QUEUE_CLOSED|NODE_UNAVAILABLE|DEVICE_UNHEALTHY"}) > 0'
        for: 30m
        annotations: {summary: Jobs wait for something that will not pass by itself.}
      - alert: CandorQuotaFull
        expr: 'candor_quota_charged / (candor_quota_limit > 0) > 0.95'
        for: 1h
        annotations: {summary: A quota is nearly used up.}
      - alert: CandorNotificationsStuck
        expr: 'max(candor_notifications_undelivered) > 0'
        for: 30m
        annotations: {summary: A receiver takes no messages.}
