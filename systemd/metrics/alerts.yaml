# Prometheus alert rules for the metrics of /metrics and of `idmint status --prometheus`.
# Each runbook_url leads to the alert's remedy, in the manual that is installed on the affected host.
groups:
  - name: idmint
    rules:
      # A daemon that is scraped directly can't say that it is down, so its target's `up` must.
      - alert: IdmintDown
        expr: >-
          idmint_up == 0
          or (up == 0 and last_over_time(idmint_up[1w])
            unless ignoring (file) last_over_time(node_textfile_mtime_seconds[1w]))
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: idmintd does not answer on {{ $labels.instance }}
          description: Run `systemctl status idmint` there.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintdown

      - alert: IdmintDegraded
        expr: idmint_problems{code!~"duplicates_possible|paused|store_changed"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: idmintd on {{ $labels.instance }} has the problem {{ $labels.code }}
          description: Run `idmint status` there.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintdegraded

      # An admin meant to pause, so nobody is woken. This is for a pause that was forgotten.
      - alert: IdmintPaused
        expr: idmint_problems{code="paused"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: idmintd on {{ $labels.instance }} has been paused for 15 minutes
          description: If the work that needed the pause is done, run `idmint resume` there, or `resume --fleet`.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintpaused

      # A few are somebody's typing mistakes. There is no `for`, since a burst may be over by then.
      - alert: IdmintRefusals
        expr: increase(idmint_requests_total{code!="ok"}[5m]) > 10
        labels: {severity: warning}
        annotations:
          summary: >-
            idmintd on {{ $labels.instance }} refused about {{ $value | printf "%.0f" }} requests
            for {{ $labels.generator }} in 5 minutes, as {{ $labels.code }}
          description: Run `idmint status` there, and look in the clients' logs for the refusal's message.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintrefusals

      # It fires at once, and goes on until an admin acknowledges it.
      - alert: IdmintDuplicatesPossible
        expr: idmint_duplicates_possible > 0
        labels: {severity: critical}
        annotations:
          summary: idmintd on {{ $labels.instance }} may have issued duplicate IDs
          description: Run `idmint status` there for the span of time, check those rows, and run `idmint acknowledge`.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintduplicatespossible

      - alert: IdmintRunningOut
        expr: idmint_warnings{code=~"running_out|running_out_of_keys"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A generator on {{ $labels.instance }} is near its end ({{ $labels.code }})
          description: Run `idmint status` there.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintrunningout

      # The rule also requires a recent save. An idle daemon seldom saves, so otherwise one slow save
      # would keep the alert firing for hours.
      - alert: IdmintSlowSaves
        expr: idmint_last_save_duration_seconds > 0.2 and increase(idmint_saves_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Saving the state on {{ $labels.instance }} takes {{ $value | humanizeDuration }}
          description: Check the disk under the state. Requests wait if saves fall behind.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintslowsaves

      - alert: IdmintStoreDown
        expr: idmint_store_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can't reach the store {{ $labels.store }}"
          description: Run `idmint status` there, which says how long the reserve lasts.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintstoredown

      # These two fire once for a fleet. A roll call usually ends by itself within seconds.
      - alert: IdmintRollCall
        expr: >-
          max by (job, store) (idmint_fleet_roll_call) > 0
          unless max by (job, store) (idmint_fleet_needs_admin) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The roll call of the store {{ $labels.store }} has lasted 2 minutes
          description: Run `idmint store hosts {{ $labels.store }}` on one of its hosts, to see who has not signed.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintrollcall

      # A host that signs late still ends the wait, so it gets a moment.
      - alert: IdmintStoreNeedsAdmin
        expr: max by (job, store) (idmint_fleet_needs_admin) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The store {{ $labels.store }} may have lost data, and its sequences and serials wait for an admin
          description: Run `idmint store recover {{ $labels.store }}` on one of its hosts.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintstoreneedsadmin

      # While its store answers, a reserve is refilled, however small it is.
      - alert: IdmintReserveLow
        expr: >-
          (idmint_reserve_seconds < 120) * ignoring (store) group_left (store) idmint_generator_store_info
          and ignoring (generator) idmint_store_up == 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.generator }} on {{ $labels.instance }} has IDs left for {{ $value | humanizeDuration }}"
          description: Bring back the store {{ $labels.store }}.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintreservelow

      # The pool's size is there only to say which store the claim is from.
      - alert: IdmintNodeClaimEnding
        expr: >-
          idmint_node_claim_end_timestamp_seconds - time() < 120
          and ignoring (store) (idmint_node_pool_size and idmint_store_up == 0)
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} loses its node number in {{ $value | humanizeDuration }}"
          description: Bring back the store that holds the node numbers.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintnodeclaimending

      # It fires once for a fleet, and not for each host. A pool of one number is meant to be full.
      - alert: IdmintNodePoolLow
        expr: >-
          min by (job, store) (
            (idmint_node_pool_free <= 1 or idmint_node_pool_free < idmint_node_pool_size / 10)
            and idmint_node_pool_size > 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Free node numbers in the store {{ $labels.store }}: {{ $value }}"
          description: Run `idmint nodes` on one of its hosts, and widen the pool or stop hosts.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintnodepoollow

      # One user's limit is the lower, and is the one that a host with a single app meets.
      - alert: IdmintConnectionsNearLimit
        expr: >-
          idmint_connections / idmint_connections_limit > 0.8
          or idmint_user_connections / idmint_user_connections_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Connections to {{ $labels.instance }} are at {{ $value | humanizePercentage }} of a limit
          description: Look for a program that leaks connections, or raise the limit.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintconnectionsnearlimit

      # This rule assumes that the hosts of one Prometheus job form one fleet, whose IDs must not collide.
      - alert: IdmintNodeNumberShared
        expr: count_values by (job) ("node", idmint_node_number) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} hosts have the node number {{ $labels.node }}, so their IDs can collide"
          description: Query idmint_node_number to find them, and give all but one a new number.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintnodenumbershared

      - alert: IdmintMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*idmint[.]prom"} > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: idmint's metrics on {{ $labels.instance }} are no longer refreshed
          description: Run `systemctl status idmint-metrics.timer idmint-metrics` there.
          runbook_url: file:///usr/share/doc/idmint/monitoring.md#idmintmetricsstale
