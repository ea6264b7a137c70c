# Three replicas on three nodes, two of which a drain must leave. "kubeadm upgrade" undoes none of it.

variable "hand_back" {
  description = "Apply with true before a destroy, to have kubeadm's CoreDNS back."
  type        = bool
  default     = false
}

module "dns" {
  source = "../../kubeadm"

  image             = var.image
  replicas          = 3
  anti_affinity     = "Required"
  disruption_budget = { min_available = 2 }
  hand_back         = var.hand_back
}

output "cluster_ip" {
  value = module.dns.cluster_ip
}
