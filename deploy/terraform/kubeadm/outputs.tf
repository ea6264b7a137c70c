output "cluster_ip" {
  description = "The address that answers. What depends on this is created once it does."
  value       = data.kubernetes_service_v1.dns.spec[0].cluster_ip
}
