# For `promtool test rules`. Each alert is seen both quiet and firing, with a sample a minute.
rule_files: [../../../manifests/chart/files/alerts.yaml]
tests:
  - name: a handover is quiet, and two standbys are not
    interval: 1m
    input_series:
      - series: kimo_leader{pod="a"}
        values: 1x4 0x20
      - series: kimo_leader{pod="b"}
        values: 0x5 1x4 0x14
    alert_rule_test:
      - {alertname: KimoHasNoLeader, eval_time: 7m, exp_alerts: []}
      - alertname: KimoHasNoLeader
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No controller leads, so no instance starts or expires.
  - name: one webhook is enough
    interval: 1m
    input_series:
      - series: up{job="kimo-webhook", pod="a"}
        values: 0x20
      - series: up{job="kimo-webhook", pod="b"}
        values: 1x10 0x9
      - series: up{job="kimo-controller"}
        values: 1x20
    alert_rule_test:
      - {alertname: KimoWebhookIsDown, eval_time: 10m, exp_alerts: []}
      - alertname: KimoWebhookIsDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No webhook answers, so nothing can be launched or extended.
  - name: a certificate with a week and 15 minutes left, and a replica with none yet
    interval: 1m
    input_series:
      - series: kimo_webhook_certificate_expiry_timestamp_seconds{pod="a"}
        values: 605700x30
      - series: kimo_webhook_certificate_expiry_timestamp_seconds{pod="b"}
        values: 0x30
    alert_rule_test:
      - {alertname: KimoCertificateExpiresSoon, eval_time: 15m, exp_alerts: []}
      - alertname: KimoCertificateExpiresSoon
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A webhook's certificate has less than a week left.
  - name: expiry is on time, and then over 6.4 s late
    interval: 1m
    input_series:
      - series: kimo_expiry_lateness_seconds_bucket{le="0.1"}
        values: 0+10x15 150x20
      - series: kimo_expiry_lateness_seconds_bucket{le="6.4"}
        values: 0+10x15 150x20
      - series: kimo_expiry_lateness_seconds_bucket{le="+Inf"}
        values: 0+10x36
    alert_rule_test:
      - {alertname: KimoExpiryIsLate, eval_time: 15m, exp_alerts: []}
      - alertname: KimoExpiryIsLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Instances expire more than 5 s after their deadlines.
  - name: a burst of errors is quiet, and a stream is not
    interval: 1m
    input_series:
      - series: kimo_reconcile_errors_total
        values: 0 50x19 50+1x20
    alert_rule_test:
      - {alertname: KimoReconcilesFail, eval_time: 18m, exp_alerts: []}
      - alertname: KimoReconcilesFail
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Steps of the controller keep failing.
  - name: refusals are no errors
    interval: 1m
    input_series:
      - series: kimo_admission_requests_total{verdict="invalid_ttl"}
        values: 0+5x30
      - series: kimo_admission_requests_total{verdict="error"}
        values: 0x15 1+1x14
    alert_rule_test:
      - {alertname: KimoAdmissionFails, eval_time: 15m, exp_alerts: []}
      - alertname: KimoAdmissionFails
        eval_time: 29m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The webhook keeps failing to reach a verdict.
  - name: a caller's mistakes are no errors
    interval: 1m
    input_series:
      - series: kimo_api_requests_total{status="404"}
        values: 0+100x35
      - series: kimo_api_requests_total{status="503"}
        values: 0+1x15 65+50x19
    alert_rule_test:
      - {alertname: KimoApiFails, eval_time: 15m, exp_alerts: []}
      - alertname: KimoApiFails
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 5% of the REST API's responses are server errors.
  - name: one receiver of two falls behind
    interval: 1m
    input_series:
      - series: kimo_events_backlog_age_seconds{receiver="ctfd"}
        values: 0+60x20
      - series: kimo_events_backlog_age_seconds{receiver="chat"}
        values: 1x20
    alert_rule_test:
      - {alertname: KimoEventsAreStuck, eval_time: 8m, exp_alerts: []}
      - alertname: KimoEventsAreStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, receiver: ctfd}
            exp_annotations:
              summary: The receiver ctfd has been owed an event for over 5 minutes.
  - name: the first drop counts, unless its receiver was removed
    interval: 1m
    input_series:
      - series: kimo_events_dropped_total{reason="receiver_removed"}
        values: 0+1x40
      - series: kimo_events_dropped_total{reason="too_old"}
        values: _x5 1x35
    alert_rule_test:
      - {alertname: KimoEventsWereDropped, eval_time: 30m, exp_alerts: []}
      - alertname: KimoEventsWereDropped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, reason: too_old}
            exp_annotations:
              summary: Events were given up on as too_old, so the backend has missed them.
  - name: the leader's brake counts, whatever the standby reports
    interval: 1m
    input_series:
      - series: kimo_expiry_brake{pod="a"}
        values: 0x5 1x4 0x9
      - series: kimo_expiry_brake{pod="b"}
        values: 0x20
    alert_rule_test:
      - {alertname: KimoExpiryBrakeIsOn, eval_time: 4m, exp_alerts: []}
      - alertname: KimoExpiryBrakeIsOn
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Many marked objects fell due at once, so none is deleted. The controller's log says how to go on.
      - {alertname: KimoExpiryBrakeIsOn, eval_time: 15m, exp_alerts: []}
