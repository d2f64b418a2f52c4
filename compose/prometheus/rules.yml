# These rules watch condorwatch itself. Its alerts about workflows reach Alertmanager from `notify`.
groups:
  - name: condorwatch
    rules:
      - alert: CondorwatchDown
        expr: up{job=~"condorwatch-.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} does not answer"

      # The notifier and the dashboard ask Kafka, and have already allowed for a restart.
      - alert: CondorwatchWorkersStopped
        expr: count(condorwatch_worker_running == 0) > 0
        labels: { severity: critical }
        annotations:
          summary: No worker is running, so no alert is raised or resolved

      - alert: CondorwatchNoWorker
        expr: absent(condorwatch_worker_lag_records) unless count(condorwatch_worker_running == 0)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker holds a partition, so no alerts are being raised

      - alert: CondorwatchWorkerBehind
        expr: condorwatch_worker_lag_records > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Partition {{ $labels.partition }} is {{ $value }} records behind; add a worker"

      - alert: CondorwatchCheckpointOld
        expr: condorwatch_worker_checkpoint_age_seconds > 300
        labels: { severity: warning }
        annotations:
          summary: "Partition {{ $labels.partition }} has had no checkpoint for {{ $value | humanizeDuration }}"

      - alert: CondorwatchSourceClockOld
        expr: condorwatch_source_clock_age_seconds > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Alerts for {{ $labels.source }} are {{ $value | humanizeDuration }} behind"

      - alert: CondorwatchSourceParked
        expr: condorwatch_source_parked == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.source }} is parked; its source_fault alert says why"

      - alert: CondorwatchRecordsSkipped
        expr: increase(condorwatch_skipped_records_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Something writes records that are not batches, as {{ $labels.source }}"

      - alert: CondorwatchShipperUnhealthy
        expr: condorwatch_ship_healthy == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The shipper on {{ $labels.instance }} is stuck or cut off from Kafka; /healthz says which"

      - alert: CondorwatchShipperBehind
        expr: condorwatch_ship_lag_bytes > 50e6
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The shipper on {{ $labels.instance }} has {{ $value | humanize }}B of logs to read"

      - alert: CondorwatchShipperCannotSave
        expr: condorwatch_ship_state_failing == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The shipper on {{ $labels.instance }} cannot save its offsets; is the disk full?"

      - alert: CondorwatchDamagedEvents
        expr: increase(condorwatch_ship_damaged_events_total[1h]) > 100
        labels: { severity: warning }
        annotations:
          summary: "Many events in the logs on {{ $labels.instance }} are damaged; is a disk or quota full?"

      - alert: CondorwatchNotificationsStuck
        expr: condorwatch_notify_oldest_waiting_seconds > 600
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.receiver }} has taken no notification for {{ $value | humanizeDuration }}"

      - alert: CondorwatchNotifierBehind
        expr: condorwatch_notify_lag_seconds > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The notifier reads alerts {{ $value | humanizeDuration }} late"
