rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'rackscope_coordinator_leader{instance="a"}', values: 1 1 1 0x10 }
      - { series: 'rackscope_coordinator_leader{instance="b"}', values: 0x13 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 2m
        exp_samples: [{ labels: "{}", value: 0 }]
      - expr: ALERTS{alertstate="firing"}
        eval_time: 8m
        exp_samples:
          [{ labels: 'ALERTS{alertname="RackscopeNoLeader",alertstate="firing",severity="critical"}', value: 1 }]
