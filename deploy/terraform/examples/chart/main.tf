# The DNS of a site's cluster that has none yet.

variable "cluster_ip" {
  description = "The kubelets' clusterDNS."
  type        = string
}

variable "site_resolver" {
  type = string
}

variable "consul_server" {
  type = string
}

module "dns" {
  source = "../../chart"

  image         = var.image
  service_name  = "kube-dns"
  cluster_ip    = var.cluster_ip
  load_balancer = { ip = "203.0.113.5" }
  node_local    = {}

  upstreams     = [var.site_resolver]
  stub_domains  = { consul = [var.consul_server] }
  external_zone = "site.example.org"
  static_names  = { "kube.site.example.org" = ["203.0.113.4"] }
  aliases = {
    "ui.site.example.org"              = { namespace = "infra-system", service = "ingress-nginx-controller", external = true }
    "idp.site.example.org"             = { namespace = "infra-system", service = "ingress-nginx-controller", external = true }
    "boundary-worker.site.example.org" = { namespace = "infra-system", service = "boundary-worker", external = true }
  }
}

output "load_balancer_address" {
  value = module.dns.load_balancer_address
}
