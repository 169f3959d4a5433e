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
  - interval: 1m
    input_series:
      - { series: "rackscope_coordinator_leader", values: 1x90 }
      - { series: "rackscope_paused", values: 0x90 }
      - { series: 'rackscope_link_saturated{link="full"}', values: 1x90 }
      - { series: 'rackscope_link_saturated{link="idle"}', values: 0x90 }
      - { series: 'rackscope_rack_recording_hosts{rack="recorded"}', values: 4x90 }
      - { series: 'rackscope_rack_recording_hosts{rack="swept"}', values: 0x90 }
      - { series: 'rackscope_rack_recording_hosts{rack="forgotten"}', values: 0x90 }
      - { series: 'rackscope_rack_capture_age_seconds{rack="swept"}', values: 600x90 }
      - { series: 'rackscope_rack_capture_age_seconds{rack="forgotten"}', values: 7000 stale }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 80m
        exp_samples:
          - labels: 'ALERTS{alertname="RackscopeLinkSaturated",alertstate="firing",severity="warning",link="full"}'
            value: 1
          - labels: 'ALERTS{alertname="RackscopeRackUnwatched",alertstate="firing",severity="warning",rack="forgotten"}'
            value: 1
