output "service_name" {
  description = "The Service's name."
  value       = data.kubernetes_service_v1.dns.metadata[0].name
}

output "cluster_ip" {
  description = "The address that answers. What depends on this is created once it does."
  value       = data.kubernetes_service_v1.dns.spec[0].cluster_ip
}

output "load_balancer_address" {
  description = "The load balancer's IP address or host name, if the apply has waited for one."
  value = helm_release.dns.wait ? try(coalesce(
    data.kubernetes_service_v1.dns.status[0].load_balancer[0].ingress[0].ip,
    data.kubernetes_service_v1.dns.status[0].load_balancer[0].ingress[0].hostname,
  ), null) : null
}
