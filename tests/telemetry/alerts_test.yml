# For promtool test rules. The consumer "bad" has every fault, and "good" stays under each threshold.
rule_files: [../../share/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'ferry_consumer_up{consumer="bad"}', values: 0x20}
      - {series: 'ferry_consumer_up{consumer="good"}', values: 1x18 0 0}
      - {series: 'ferry_handlers_stuck{consumer="bad"}', values: 2x20}
      - {series: 'ferry_handlers_stuck{consumer="good"}', values: 0x20}
      - {series: 'ferry_circuit_open{consumer="bad"}', values: 1x20}
      - {series: 'ferry_circuit_open{consumer="good"}', values: 0x17 1x2}
      - {series: 'ferry_consumer_stalled{consumer="bad"}', values: 1x20}
      - {series: 'ferry_consumer_stalled{consumer="good"}', values: 0x15 1x4}
      - {series: 'ferry_dead_letters_total{consumer="bad"}', values: 0x15 1x4}
      - {series: 'ferry_dead_letters_total{consumer="good"}', values: 0 3x19}
      - {series: 'ferry_lost_settlements_total{consumer="bad"}', values: 0x15 1x4}
      - {series: 'ferry_lost_settlements_total{consumer="good"}', values: 0x20}
      - {series: 'ferry_reconnects_total{consumer="bad"}', values: 0+1x20}
      - {series: 'ferry_reconnects_total{consumer="good"}', values: 0x15 2x4}
      - {series: 'ferry_publishes_total{queue="bad",outcome="confirmed"}', values: 0+100x20}
      - {series: 'ferry_publishes_total{queue="bad",outcome="unknown"}', values: 0+2x20}
      - {series: 'ferry_publishes_total{queue="good",outcome="confirmed"}', values: 0+1000x20}
      - {series: 'ferry_publishes_total{queue="good",outcome="refused"}', values: 0+1x20}
      - {series: 'ferry_deliveries_total{consumer="bad",handler="h",outcome="ack"}', values: 0+80x20}
      - {series: 'ferry_deliveries_total{consumer="bad",handler="h",outcome="retry"}', values: 0+20x20}
      - {series: 'ferry_deliveries_total{consumer="good",handler="h",outcome="ack"}', values: 0+95x20}
      - {series: 'ferry_deliveries_total{consumer="good",handler="h",outcome="retry"}', values: 0+5x20}
      - {series: 'ferry_queue_time_seconds_bucket{consumer="bad",handler="h",le="300"}', values: 0+5x20}
      - {series: 'ferry_queue_time_seconds_bucket{consumer="bad",handler="h",le="900"}', values: 0+10x20}
      - {series: 'ferry_queue_time_seconds_bucket{consumer="bad",handler="h",le="+Inf"}', values: 0+10x20}
      - {series: 'ferry_queue_time_seconds_bucket{consumer="good",handler="h",le="300"}', values: 0+95x20}
      - {series: 'ferry_queue_time_seconds_bucket{consumer="good",handler="h",le="900"}', values: 0+100x20}
      - {series: 'ferry_queue_time_seconds_bucket{consumer="good",handler="h",le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname, consumer, queue) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FerryConsumerDown",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryHandlerStuck",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryCircuitOpen",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryPublishesFailing",queue="bad"}', value: 1}
          - {labels: '{alertname="FerryDeadLetters",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryRetriesHigh",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryQueueTimeHigh",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryConsumerStalled",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerrySettlementsLost",consumer="bad"}', value: 1}
          - {labels: '{alertname="FerryReconnecting",consumer="bad"}', value: 1}
