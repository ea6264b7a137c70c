variable "image" {
  description = "Your image of keeldns. The tag's default is the chart's version."
  type        = object({ repository = string, tag = optional(string), pull_secrets = optional(list(string), []) })
  nullable    = false
  validation {
    condition     = can(regex("^[^@\\s]*[^@:/\\s]$", var.image.repository)) && !can(regex(":[^/]*$", var.image.repository))
    error_message = "The repository is REGISTRY/NAME, and the tag goes into tag. Build the image with: make image IMAGE=REGISTRY/keeldns:TAG PUSH=1"
  }
}

variable "chart" {
  description = "The chart's folder, archive or OCI address. The default is the one that comes with this module."
  type        = string
  default     = null
}

variable "replicas" {
  description = "The number of servers. By default it stays what it is, and is at least 2."
  type        = number
  default     = null
  validation {
    condition     = var.replicas == null || can(regex("^[1-9][0-9]*$", var.replicas))
    error_message = "There must be a whole number of replicas, and at least 1."
  }
}

variable "anti_affinity" {
  description = "Whether replicas must be on different nodes (Required), or only should be (Preferred, the default)."
  type        = string
  default     = null
  validation {
    condition     = contains(["Required", "Preferred"], coalesce(var.anti_affinity, "Preferred"))
    error_message = "The anti_affinity is Required or Preferred."
  }
}

variable "disruption_budget" {
  description = "Limits evictions, by a number or a percentage. By default one replica may go at a time."
  type        = object({ min_available = optional(string), max_unavailable = optional(string) })
  default     = null
  validation {
    condition     = var.disruption_budget == null || can(regex("^[0-9]+%?$", one(compact(values(var.disruption_budget)))))
    error_message = "Give one of min_available and max_unavailable, as a number or a percentage."
  }
  validation {
    condition     = try(tonumber(var.disruption_budget.min_available) < var.replicas, true)
    error_message = "With min_available at or above replicas, no node that has a replica could be drained."
  }
}

variable "corefile" {
  description = "The Corefile. By default it is the one in the ConfigMap coredns, where it can still be edited."
  type        = string
  default     = null
}

variable "node_local" {
  description = "Runs a resolver on each node. Set serve_cluster_ip to false where kube-proxy is in IPVS mode."
  type        = object({ address = optional(string, "169.254.20.10"), serve_cluster_ip = optional(bool, true), watch = optional(bool, false) })
  default     = null
  validation {
    condition     = var.node_local == null || can(cidrhost("${var.node_local.address}/32", 0))
    error_message = "The node's address must be an IP address."
  }
}

variable "spec" {
  description = "Further fields of the CoreDNS resource's spec, as YAML. The variables that are set override them."
  type        = string
  default     = "{}"
  nullable    = false
  validation {
    condition     = can(keys(yamldecode(var.spec)))
    error_message = "The spec must be a mapping in YAML."
  }
}

variable "hand_back" {
  description = "Restores the DNS that was there before. A destroy alone leaves keeldns serving."
  type        = bool
  default     = false
  nullable    = false
}

variable "verify_names" {
  description = "Names that must resolve for an apply to succeed, besides the API server's. Each is NAME or NAME=ADDRESS."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "timeout" {
  description = "Seconds that the rollout may take."
  type        = number
  default     = 300
  nullable    = false
  validation {
    condition     = can(regex("^[1-9][0-9]*$", var.timeout))
    error_message = "The timeout must be a whole number of seconds, above 0."
  }
}
