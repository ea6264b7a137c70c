global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [{{.Rules}}]
scrape_configs:
{{- range .Jobs}}
  - job_name: {{.Name}}
    kubernetes_sd_configs:
      - {role: pod, kubeconfig_file: "{{$.Kubeconfig}}", namespaces: {names: [{{.Namespace}}]}}
    relabel_configs:
      - {action: keep, source_labels: [__meta_kubernetes_pod_name, __meta_kubernetes_pod_phase], regex: "{{.Pods}}-.*;Running"}
      - {source_labels: [__meta_kubernetes_pod_ip], target_label: __address__, replacement: "$1:{{.Port}}"}
{{- end}}
