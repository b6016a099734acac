groups:
  - name: kimo
    rules:
      - alert: KimoHasNoLeader
        expr: absent(kimo_leader == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No controller leads, so no instance starts or expires.
      - alert: KimoWebhookIsDown
        expr: absent(up{job="kimo-webhook"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No webhook answers, so nothing can be launched or extended.
      - alert: KimoCertificateExpiresSoon
        expr: min(kimo_webhook_certificate_expiry_timestamp_seconds > 0) - time() < 7 * 24 * 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A webhook's certificate has less than a week left.
      - alert: KimoExpiryIsLate
        expr: histogram_quantile(0.99, sum by (le) (rate(kimo_expiry_lateness_seconds_bucket[5m]))) > 5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Instances expire more than 5 s after their deadlines.
      - alert: KimoReconcilesFail
        expr: sum(rate(kimo_reconcile_errors_total[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Steps of the controller keep failing.
      - alert: KimoAdmissionFails
        expr: sum(rate(kimo_admission_requests_total{verdict="error"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The webhook keeps failing to reach a verdict.
      - alert: KimoApiFails
        expr: >-
          sum(rate(kimo_api_requests_total{status=~"5.."}[5m]))
          / sum(rate(kimo_api_requests_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of the REST API's responses are server errors.
      - alert: KimoEventsAreStuck
        expr: max by (receiver) (kimo_events_backlog_age_seconds) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The receiver {{ $labels.receiver }} has been owed an event for over 5 minutes.
      - alert: KimoEventsWereDropped
        # A new pod may drop events before its first scrape, and `increase` misses those.
        expr: >-
          sum by (reason) (
            increase(kimo_events_dropped_total{reason!="receiver_removed"}[10m]) > 0
            or kimo_events_dropped_total{reason!="receiver_removed"}
            unless kimo_events_dropped_total offset 10m
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Events were given up on as {{ $labels.reason }}, so the backend has missed them.
      - alert: KimoExpiryBrakeIsOn
        expr: max(kimo_expiry_brake) > 0
        labels:
          severity: warning
        annotations:
          summary: Many marked objects fell due at once, so none is deleted. The controller's log says how to go on.
