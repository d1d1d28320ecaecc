# Prometheus alert rules for the metrics of `idmint status --prometheus`.
# When an alert fires, run `idmint status` on the affected host to see the cause and the fix.
groups:
  - name: idmint
    rules:
      - alert: IdmintDown
        expr: idmint_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: idmintd does not answer on {{ $labels.instance }}
          description: Run `systemctl status idmint` there.

      - alert: IdmintDegraded
        expr: idmint_problems{code!="duplicates_possible"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: idmintd on {{ $labels.instance }} has the problem {{ $labels.code }}
          description: Run `idmint status` there.

      # It fires at once, and goes on until an admin acknowledges it.
      - alert: IdmintDuplicatesPossible
        expr: idmint_duplicates_possible > 0
        labels: {severity: critical}
        annotations:
          summary: idmintd on {{ $labels.instance }} may have issued duplicate IDs
          description: Run `idmint status` there for the span of time, check those rows, and run `idmint acknowledge`.

      - alert: IdmintRunningOut
        expr: idmint_warnings{code=~"running_out|running_out_of_keys"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A generator on {{ $labels.instance }} is near its end ({{ $labels.code }})
          description: Run `idmint status` there.

      # The rule also requires a recent save. An idle daemon seldom saves, so otherwise one slow save
      # would keep the alert firing for hours.
      - alert: IdmintSlowSaves
        expr: idmint_last_save_duration_seconds > 0.2 and increase(idmint_saves_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Saving the state on {{ $labels.instance }} takes {{ $value | humanizeDuration }}
          description: Check the disk under the state. Requests wait if saves fall behind.

      - alert: IdmintStoreDown
        expr: idmint_store_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can't reach the store {{ $labels.store }}"
          description: Run `idmint status` there, which says how long the reserve lasts.

      # This rule assumes that the hosts of one Prometheus job form one fleet, whose IDs must not collide.
      - alert: IdmintNodeNumberShared
        expr: count_values by (job) ("node", idmint_node_number) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} hosts have the node number {{ $labels.node }}, so their IDs can collide"
          description: Query idmint_node_number to find them, and give all but one a new number.

      - alert: IdmintMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*idmint[.]prom"} > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: idmint's metrics on {{ $labels.instance }} are no longer refreshed
          description: Run `systemctl status idmint-metrics.timer idmint-metrics` there.
