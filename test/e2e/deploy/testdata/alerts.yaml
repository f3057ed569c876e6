# For promtool. The test writes rules.json from the chart, with KEDA's query recorded as scaled_lag.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{namespace="shop",service="sluice",pod="a"}', values: 1x20 0x10}
      - {series: 'sluice_config_problems{namespace="shop",service="sluice",pod="a"}', values: 0x5 1x14}
      - {series: 'sluice_bad_records_total{namespace="shop",service="sluice",pod="a",pipeline="p",partition="busy"}', values: 0x10 3x9}
      - {series: 'sluice_pipeline_state{namespace="shop",service="sluice",pod="a",pipeline="q",state="retrying"}', values: 1x20}
      - {series: 'sluice_pipeline_state{namespace="shop",service="sluice",pod="a",pipeline="p",state="stopped"}', values: 0x2 1x5 0 1x11}
      - {series: 'sluice_partition_state{namespace="shop",service="sluice",pod="a",pipeline="p",partition="busy",state="running"}', values: 1x20}
      - {series: 'sluice_partition_state{namespace="shop",service="sluice",pod="a",pipeline="p",partition="busy",state="paused"}', values: 0x20}
      - {series: 'sluice_partition_state{namespace="shop",service="sluice",pod="b",pipeline="p",partition="busy",state="running"}', values: 1x20}
      - {series: 'sluice_partition_state{namespace="shop",service="sluice",pod="a",pipeline="p",partition="held",state="running"}', values: 0x20}
      - {series: 'sluice_partition_state{namespace="shop",service="sluice",pod="a",pipeline="p",partition="held",state="paused"}', values: 1x20}
      - {series: 'sluice_lag_records{namespace="shop",service="sluice",pod="a",pipeline="p",partition="busy"}', values: 70x20}
      - {series: 'sluice_lag_records{namespace="shop",service="sluice",pod="b",pipeline="p",partition="busy"}', values: 60x20}
      - {series: 'sluice_lag_records{namespace="shop",service="sluice",pod="a",pipeline="p",partition="held"}', values: 900x20}
      - {series: 'sluice_oldest_waiting_age_seconds{namespace="shop",service="sluice",pod="a",pipeline="p",partition="busy"}', values: 0+60x20}
      - {series: 'sluice_oldest_waiting_age_seconds{namespace="shop",service="sluice",pod="a",pipeline="p",partition="held"}', values: 0+60x20}
    promql_expr_test:
      - {expr: scaled_lag, eval_time: 1m, exp_samples: [{labels: scaled_lag, value: 70}]}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      # One moment of trying again does not end the alert.
      - {expr: 'count(ALERTS{alertstate="firing",alertname="SluicePipelineStopped"})', eval_time: 10m, exp_samples: [{value: 1}]}
      - expr: 'count by (alertname, pipeline, partition) (ALERTS{alertstate="firing"})'
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="SluicePipelineStopped",pipeline="p"}', value: 1}
          - {labels: '{alertname="SluicePipelineRetrying",pipeline="q"}', value: 1}
          - {labels: '{alertname="SluiceRecordsWaiting",pipeline="p",partition="busy"}', value: 1}
          - {labels: '{alertname="SluiceBadRecords",pipeline="p"}', value: 1}
          - {labels: '{alertname="SluiceEditNotApplied"}', value: 1}
      - {expr: 'count(ALERTS{alertstate="firing",alertname="SluiceDown"})', eval_time: 28m, exp_samples: [{value: 1}]}
