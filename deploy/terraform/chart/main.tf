locals {
  # yamldecode refuses what helm takes: a byte order mark, a final "---", and nothing but comments.
  raw_texts   = [for text in var.values : replace(trimprefix(text, "\uFEFF"), "/\n---\\s*$/", "\n") if can(regex("(?m)^\\s*[^#\\s-]", trimprefix(text, "\uFEFF")))]
  raw_values  = [for text in local.raw_texts : try(yamldecode(text), {})]
  raw_servers = var.servers != null || anytrue([for values in local.raw_values : can(values.servers)])

  verify_names = concat(
    [for name, addresses in var.static_names : "${name}=${addresses[0]}"],
    var.verify_names,
    flatten([for values in local.raw_values : try(values.verify.names, [])]),
  )

  # One text for each variable that is set, since to helm a null would delete what var.values gives.
  settings = compact([
    # A tag in var.values would be CoreDNS's.
    yamlencode({ image = { repository = var.image.repository, tag = var.image.tag == null ? "" : var.image.tag } }),
    length(var.image.pull_secrets) == 0 ? "" : yamlencode({ image = { pullSecrets = [for name in var.image.pull_secrets : { name = name }] } }),
    var.replicas == null ? "" : yamlencode({ replicaCount = var.replicas }),
    var.service_name == null ? "" : yamlencode({ service = { name = var.service_name } }),
    var.cluster_ip == null ? "" : yamlencode({ service = { clusterIP = var.cluster_ip } }),
    var.load_balancer == null ? "" : yamlencode({ serviceType = "LoadBalancer", service = { annotations = var.load_balancer.annotations } }),
    try(var.load_balancer.ip, null) == null ? "" : yamlencode({ service = { loadBalancerIP = var.load_balancer.ip } }),
    var.servers == null ? "" : yamlencode({ servers = var.servers }),
    local.raw_servers ? "" : yamlencode({ servers = local.described_servers }),
    var.node_local == null ? "" : yamlencode({
      nodeLocal = {
        enabled        = true
        addresses      = var.node_local.addresses
        serveClusterIP = var.node_local.serve_cluster_ip
        watch          = var.node_local.watch
        kernelCache    = var.node_local.kernel_cache
      }
    }),
    yamlencode({ verify = { names = local.verify_names } }),
  ])
}

resource "helm_release" "dns" {
  name        = var.name
  namespace   = var.namespace
  chart       = coalesce(var.chart, "${path.module}/../../helm/keeldns")
  values      = concat([yamlencode({ verify = { rolloutSeconds = var.timeout } })], var.values, local.settings)
  max_history = 10

  # The chart's hooks wait for the rollout and for answers, and say why they fail. Only a load balancer is left to helm.
  wait = try(var.load_balancer.wait, false)
  # Above the hooks' own limits, so that their messages come first.
  timeout = var.timeout + 200

  lifecycle {
    precondition {
      condition     = alltrue([for text in local.raw_texts : can(yamldecode(text))])
      error_message = "Each of values must be one valid YAML document."
    }
    precondition {
      condition     = !(local.raw_servers && local.describes_corefile)
      error_message = "With servers, in the variable or in values, the Corefile is yours: leave out cluster_domain, upstreams, static_names, aliases, external_zone and stub_domains."
    }
  }
}

data "kubernetes_service_v1" "dns" {
  metadata {
    # The chart works the name out, from the values and from what an earlier release has left.
    name      = regex("Service \\S+/([a-z0-9-]+)", helm_release.dns.metadata.notes)[0]
    namespace = var.namespace
  }
}
