# Alert rules for keeldns: a Prometheus rule file, and the spec of a PrometheusRule. See docs/monitoring.md.
groups:
  - name: keeldns.service
    rules:
      - alert: KeeldnsAbsent
        expr: absent(coredns_plugin_enabled{name="kubernetes"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No server for cluster names is being scraped.
          description: Either every replica is down, or Prometheus has lost them all. Run keeldns doctor.
      - alert: KeeldnsInstanceDown
        expr: up == 0 and on (job, instance) last_over_time(coredns_build_info[1h])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A DNS server cannot be scraped.
          description: "{{ $labels.instance }} of {{ $labels.job }} has not answered Prometheus for 10 minutes. Run keeldns doctor."
      # The floor of one failure a second keeps an idle cluster from paging anybody.
      - alert: KeeldnsServerFailures
        expr: |
          sum by (job) (rate(coredns_dns_responses_total{rcode="SERVFAIL"}[5m])) / sum by (job) (rate(coredns_dns_responses_total[5m])) > 0.03
          and sum by (job) (rate(coredns_dns_responses_total{rcode="SERVFAIL"}[5m])) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 3% of DNS queries fail.
          description: "{{ $value | humanizePercentage }} of the answers of {{ $labels.job }} are SERVFAIL. keeldns top shows the names."
      - alert: KeeldnsSlow
        expr: histogram_quantile(0.9, sum by (job, le) (rate(coredns_dns_request_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenth of DNS queries take more than half a second.
          description: "The 90th percentile of {{ $labels.job }} is {{ $value | humanizeDuration }}. keeldns top shows the upstreams."
      - alert: KeeldnsSheddingQueries
        expr: sum by (job) (rate(coredns_forward_max_concurrent_rejects_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queries are refused, since too many wait for upstreams.
          description: "{{ $labels.job }} refuses {{ $value | humanize }} a second. keeldns top shows who sends them."
      - alert: KeeldnsViewStale
        expr: keeldns_cluster_view_age_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A DNS server has lost touch with the API server.
          description: "{{ $labels.instance }} answers from a view that is {{ $value | humanizeDuration }} old, and misses every change since."

  - name: keeldns.upstreams
    rules:
      - alert: KeeldnsUpstreamDown
        expr: count by (job, to) (keeldns_forward_upstream_unusable{reason="down"} > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An upstream resolver does not answer.
          description: "{{ $value }} servers of {{ $labels.job }} get no answer from {{ $labels.to }}."
      - alert: KeeldnsAllUpstreamsDown
        expr: sum by (job) (rate(coredns_forward_healthcheck_broken_total[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A forward line has no upstream left.
          description: "Queries to {{ $labels.job }} find every upstream of their zone down. keeldns doctor names them."
      - alert: KeeldnsForwardingLoop
        expr: count by (job, to) (keeldns_forward_upstream_unusable{reason="loop"} > 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: An upstream sends queries back to the cluster's DNS.
          description: "{{ $labels.job }} has taken {{ $labels.to }} out. Forward to a resolver outside the cluster."

  - name: keeldns.process
    rules:
      - alert: KeeldnsCorefileRefused
        expr: count by (job) (keeldns_corefile_refused == 1 or keeldns_corefile_fallback == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The Corefile is broken, and a new pod would not start.
          description: "{{ $value }} servers of {{ $labels.job }} go on with an earlier one. keeldns doctor shows the line."
      # Resident memory would count the program's file too, which the kernel can take back.
      - alert: KeeldnsMemoryNearLimit
        expr: (go_memstats_sys_bytes - go_memstats_heap_released_bytes) / (keeldns_memory_limit_bytes > 0) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A DNS server is close to its memory limit.
          description: "{{ $labels.instance }} holds {{ $value | humanizePercentage }} of it. keeldns doctor suggests a limit."
      - alert: KeeldnsPanics
        expr: increase(coredns_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A query ended in a panic.
          description: "{{ $labels.instance }} goes on serving. Its log has the stack; please report it."
      - alert: KeeldnsKernelCacheUnavailable
        expr: count by (job, reason) (keeldns_kernel_cache_unavailable == 1)
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The kernel cache was asked for and could not start.
          description: "{{ $value }} servers of {{ $labels.job }} answer from their sockets instead: {{ $labels.reason }}."

  - name: keeldns.node
    rules:
      - alert: KeeldnsNodeAgentNotServing
        expr: keeldns_node_serving == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A node agent has given way to the central replicas.
          description: "{{ $labels.instance }} does not answer at {{ $labels.address }}. Its log says why."
      - alert: KeeldnsNodeAgentSetupFailing
        expr: rate(coredns_nodecache_setup_errors_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A node agent cannot keep its address, rules or settings in place.
          description: "{{ $labels.instance }} keeps failing at {{ $labels.errortype }}. Its log says why."

  - name: keeldns.operator
    rules:
      - alert: KeeldnsReplicasNotAnswering
        expr: max by (job) (keeldns_operator_replicas_answering) < max by (job) (keeldns_operator_replicas_wanted)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Fewer DNS replicas answer than are wanted.
          description: "{{ $value }} answer the operator's questions. Run keeldns doctor."
      - alert: KeeldnsOperatorStalled
        expr: max by (job) (keeldns_operator_stalled) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The operator holds back a change to the cluster's DNS.
          description: The cause is in kubectl -n kube-system get coredns -o wide.
