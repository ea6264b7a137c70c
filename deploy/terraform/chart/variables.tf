variable "image" {
  description = "Your image of keeldns. The tag's default is the chart's version."
  type        = object({ repository = string, tag = optional(string), pull_secrets = optional(list(string), []) })
  nullable    = false
  validation {
    condition     = can(regex("^[^@\\s]*[^@:/\\s]$", var.image.repository)) && !can(regex(":[^/]*$", var.image.repository))
    error_message = "The repository is REGISTRY/NAME, and the tag goes into tag. Build the image with: make image IMAGE=REGISTRY/keeldns:TAG PUSH=1"
  }
}

variable "name" {
  description = "The release's name. To take over a release of the coredns chart, give that one's."
  type        = string
  default     = "coredns"
  nullable    = false
}

variable "namespace" {
  description = "The release's namespace, which must exist."
  type        = string
  default     = "kube-system"
  nullable    = false
}

variable "chart" {
  description = "The chart's folder, archive or OCI address. The default is the one that comes with this module."
  type        = string
  default     = null
}

variable "service_name" {
  description = "The Service's name. Most tools expect kube-dns. The default is the release's full name."
  type        = string
  default     = null
}

variable "cluster_ip" {
  description = "The Service's address, which the kubelets have as clusterDNS."
  type        = string
  default     = null
  validation {
    condition     = var.cluster_ip == null || can(cidrhost("${var.cluster_ip}/32", 0))
    error_message = "The cluster_ip must be an IP address."
  }
}

variable "load_balancer" {
  description = "Makes the Service a LoadBalancer. Set wait to false if the load balancer's controller needs DNS before it can start."
  type        = object({ ip = optional(string), annotations = optional(map(string), {}), wait = optional(bool, true) })
  default     = null
  validation {
    condition     = try(var.load_balancer.ip, null) == null || can(cidrhost("${var.load_balancer.ip}/32", 0))
    error_message = "The load balancer's ip must be an IP address."
  }
}

variable "replicas" {
  description = "The number of servers. The chart's default is 2."
  type        = number
  default     = null
  validation {
    condition     = var.replicas == null || can(regex("^[1-9][0-9]*$", var.replicas))
    error_message = "There must be a whole number of replicas, and at least 1."
  }
}

variable "cluster_domain" {
  description = "The domain of Services."
  type        = string
  default     = "cluster.local"
  nullable    = false
  validation {
    condition     = can(regex(local.domain_name, var.cluster_domain))
    error_message = "The cluster_domain must be a domain name, without a final dot."
  }
}

variable "upstreams" {
  description = "Resolvers for outside names, each as IP or IP:PORT. They are tried in order. Without any, the host's are used."
  type        = list(string)
  default     = []
  nullable    = false
  validation {
    condition     = length(var.upstreams) <= 12 && alltrue([for server in var.upstreams : can(cidrhost("${replace(server, local.with_port, "$1$2")}/32", 0))])
    error_message = "Give up to 12 upstreams, each as IP, IP:PORT or [IP]:PORT."
  }
}

variable "fall_back_to_host" {
  description = "Whether the host's resolvers are asked while no upstream answers."
  type        = bool
  default     = true
  nullable    = false
  validation {
    condition     = var.fall_back_to_host || length(var.upstreams) > 0
    error_message = "Without the host's resolvers there must be upstreams."
  }
}

variable "static_names" {
  description = "Names with fixed addresses."
  type        = map(list(string))
  default     = {}
  nullable    = false
  validation {
    condition = alltrue([for name, addresses in var.static_names :
      can(regex(local.domain_name, name)) && length(addresses) > 0 && alltrue([for address in addresses : can(cidrhost("${address}/32", 0))])
    ])
    error_message = "Each static name must be a domain name without a final dot, and have one or more IP addresses."
  }
}

variable "aliases" {
  description = "Names that stand for Services. With external, a name has the load balancer's address and not the cluster IP."
  type        = map(object({ service = string, namespace = string, external = optional(bool, false) }))
  default     = {}
  nullable    = false
  validation {
    condition     = alltrue([for name, to in var.aliases : can(regex(local.domain_name, name)) && can(regex("^[a-z0-9-]+/[a-z0-9-]+$", "${to.namespace}/${to.service}"))])
    error_message = "Each alias must be a domain name without a final dot, and name a Service and its namespace."
  }
  validation {
    condition     = var.external_zone != null || !anytrue([for to in var.aliases : to.external])
    error_message = "An external alias needs external_zone."
  }
  validation {
    condition     = length(setintersection(keys(var.aliases), keys(var.static_names))) == 0
    error_message = "A name cannot be both an alias and a static name."
  }
}

variable "external_zone" {
  description = "A zone in which SERVICE.NAMESPACE has a Service's external addresses."
  type        = string
  default     = null
  validation {
    condition     = var.external_zone == null || can(regex(local.domain_name, var.external_zone))
    error_message = "The external_zone must be a domain name, without a final dot."
  }
}

variable "stub_domains" {
  description = "Domains with resolvers of their own, each as IP or IP:PORT."
  type        = map(list(string))
  default     = {}
  nullable    = false
  validation {
    condition = alltrue([for domain, servers in var.stub_domains :
      can(regex(local.domain_name, domain)) && length(servers) > 0 && alltrue([for server in servers : can(cidrhost("${replace(server, local.with_port, "$1$2")}/32", 0))])
    ])
    error_message = "Each stub domain must be a domain name without a final dot, and have servers, each as IP, IP:PORT or [IP]:PORT."
  }
}

variable "servers" {
  description = "The chart's servers, in place of the Corefile that the variables from cluster_domain to stub_domains describe."
  # An object type would drop a misspelt key in silence. The chart's schema names it.
  type    = any
  default = null
  validation {
    condition     = var.servers == null || try(length(var.servers[0].plugins) > 0, false)
    error_message = "The servers are a list of objects, each with zones, port and plugins."
  }
}

variable "node_local" {
  description = "Runs a resolver on each node. Set serve_cluster_ip to false where kube-proxy is in IPVS mode."
  type = object({
    addresses        = optional(list(string), ["169.254.20.10"])
    serve_cluster_ip = optional(bool, true)
    watch            = optional(bool, false)
    kernel_cache     = optional(list(string), [])
  })
  default = null
  validation {
    condition     = alltrue([for address in try(var.node_local.addresses, []) : can(cidrhost("${address}/32", 0))])
    error_message = "The node's addresses must be IP addresses."
  }
}

variable "verify_names" {
  description = "Names that must resolve for an apply to succeed, besides the API server's and the static ones. Each is NAME or NAME=ADDRESS."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "values" {
  description = "Further values of the chart, as YAML texts. The variables that are set override them."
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
