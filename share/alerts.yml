# Prometheus alert rules for Ferry's metrics. The thresholds are a start: fit them to your service.
groups:
  - name: ferry
    rules:
      - alert: FerryConsumerDown
        expr: ferry_consumer_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer }} is not consuming. /readyz gives the cause."

      - alert: FerryHandlerStuck
        expr: ferry_handlers_stuck > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A handler of {{ $labels.consumer }} does not return. Take a stack dump, then restart it."

      - alert: FerryCircuitOpen
        expr: ferry_circuit_open == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer }} has stopped its intake. Check what its handlers depend on."

      - alert: FerryPublishesFailing
        expr: |
          sum without (outcome) (rate(ferry_publishes_total{outcome!="confirmed"}[5m]))
            / sum without (outcome) (rate(ferry_publishes_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of publishes to {{ $labels.queue }} are not confirmed. Check the broker."

      - alert: FerryDeadLetters
        expr: increase(ferry_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} has new dead letters. See them with ferry dlq list."

      - alert: FerryRetriesHigh
        expr: |
          sum without (outcome) (rate(ferry_deliveries_total{outcome="retry"}[5m]))
            / sum without (outcome) (rate(ferry_deliveries_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} retries over 10% of its attempts at {{ $labels.handler }}. Its log has the errors."

      - alert: FerryQueueTimeHigh
        expr: histogram_quantile(0.9, sum without (handler) (rate(ferry_queue_time_seconds_bucket[5m]))) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Messages wait over 5 minutes for {{ $labels.consumer }}. Add concurrency or workers."

      - alert: FerryConsumerStalled
        expr: ferry_consumer_stalled == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A few keys fill the prefetch of {{ $labels.consumer }}. Raise it, or find the slow key."

      - alert: FerrySettlementsLost
        expr: increase(ferry_lost_settlements_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} could not settle messages, so they run again. Check its leases and its link."

      - alert: FerryReconnecting
        expr: increase(ferry_reconnects_total[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} keeps losing its broker. Its log has the causes."
