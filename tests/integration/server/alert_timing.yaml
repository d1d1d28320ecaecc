# For `promtool test rules`: when the alerts fire and clear. A check with no samples expects none to fire.
rule_files: [../../../systemd/metrics/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a burst of refusals fires at once and clears, and a few never do
    interval: 1m
    input_series:
      - {series: 'idmint_requests_total{instance="a", code="busy"}', values: 0x5 500x20}
      - {series: 'idmint_requests_total{instance="b", code="busy"}', values: 0x5 3x20}
      - {series: 'idmint_requests_total{instance="c", code="ok"}', values: 0+1000x25}
    promql_expr_test:
      - expr: &firing count by (alertname, job, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="IdmintRefusals", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 12m

  - name: a pause wakes nobody, and hides no other problem
    interval: 1m
    input_series:
      - {series: 'idmint_problems{instance="a", code="paused"}', values: 1x20 stale}
      - {series: 'idmint_problems{instance="b", code="paused"}', values: 1x5 stale}
      - {series: 'idmint_problems{instance="b", code="no_node"}', values: 1x5 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="IdmintDegraded", instance="b"}', value: 1}
      - expr: *firing
        eval_time: 14m
      - expr: *firing
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="IdmintPaused", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 22m

  - name: a reserve is low only if it is short and its own store is down
    interval: 1m
    input_series:
      - {series: 'idmint_store_up{instance="a", store="db"}', values: 1 1 0x5 1x5}
      - {series: 'idmint_store_up{instance="a", store="cache"}', values: 1x13}
      - {series: 'idmint_generator_store_info{instance="a", generator="users", store="db"}', values: 1x13}
      - {series: 'idmint_generator_store_info{instance="a", generator="orders", store="cache"}', values: 1x13}
      - {series: 'idmint_reserve_seconds{instance="a", generator="users"}', values: 300 300 300-60x5 60x5}
      - {series: 'idmint_reserve_seconds{instance="a", generator="orders"}', values: 2x13}
      - {series: 'idmint_node_pool_size{instance="a", store="cache"}', values: 10x13}
      - {series: 'idmint_node_claim_end_timestamp_seconds{instance="a"}', values: 30+60x13}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="IdmintStoreDown", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="IdmintStoreDown", instance="a"}', value: 1}
          - {labels: '{alertname="IdmintReserveLow", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 9m

  - name: a roll call warns only if it lasts, and wakes an admin once for its fleet if it needs one
    interval: 1m
    input_series:
      - {series: 'idmint_fleet_roll_call{job="brief", instance="a", store="db"}', values: 0 1 0x10}
      - {series: 'idmint_fleet_roll_call{job="long", instance="a", store="db"}', values: 1x8 0x3}
      - {series: 'idmint_fleet_roll_call{job="long", instance="b", store="db"}', values: 1x8 0x3}
      - {series: 'idmint_fleet_needs_admin{job="long", instance="a", store="db"}', values: 0x4 1x3 0x3}
      - {series: 'idmint_fleet_needs_admin{job="long", instance="b", store="db"}', values: 0x5 1x2 0x3}
      - {series: 'idmint_problems{job="long", instance="a", code="store_changed"}', values: _x5 1x3 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="IdmintRollCall", job="long"}', value: 1}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="IdmintStoreNeedsAdmin", job="long"}', value: 1}
      - expr: *firing
        eval_time: 10m

  - name: a pool is low with one number left or under a tenth, unless one is all it has
    interval: 1m
    input_series:
      - {series: 'idmint_node_pool_size{job="a", store="db"}', values: 4x19}
      - {series: 'idmint_node_pool_free{job="a", store="db"}', values: 1x9 2x9}
      - {series: 'idmint_node_pool_size{job="b", store="db"}', values: 1024x19}
      - {series: 'idmint_node_pool_free{job="b", store="db"}', values: 100x9 103x9}
      - {series: 'idmint_node_pool_size{job="c", store="db"}', values: 1x19}
      - {series: 'idmint_node_pool_free{job="c", store="db"}', values: 0x19}
      - {series: 'idmint_node_pool_size{job="d", store="db"}', values: 4x19}
      - {series: 'idmint_node_pool_free{job="d", store="db"}', values: 2x19}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="IdmintNodePoolLow", job="a"}', value: 1}
          - {labels: '{alertname="IdmintNodePoolLow", job="b"}', value: 1}
      - expr: *firing
        eval_time: 11m

  - name: connections are near the limit only if that lasts
    interval: 1m
    input_series:
      - {series: 'idmint_connections{instance="a"}', values: 90x9 70x9}
      - {series: 'idmint_connections_limit{instance="a"}', values: 100x19}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="IdmintConnectionsNearLimit", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 11m

  - name: a target that is down counts only if it was the daemon itself
    interval: 1m
    input_series:
      - {series: 'up{instance="a"}', values: 1 0x60}
      - {series: 'idmint_up{instance="a"}', values: 1 stale}
      - {series: 'up{instance="b"}', values: 1 0x60}
      - {series: 'idmint_up{instance="b"}', values: 1 stale}
      - {series: 'node_textfile_mtime_seconds{instance="b", file="idmint.prom"}', values: 0 stale}
      - {series: 'up{instance="c"}', values: 1 0x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="IdmintDown", instance="a"}', value: 1}
