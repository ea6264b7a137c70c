locals {
  chart = coalesce(var.chart, "${path.module}/../../helm/keeldns")

  common_values = yamlencode({
    image = {
      repository  = var.image.repository
      tag         = var.image.tag == null ? "" : var.image.tag
      pullSecrets = [for name in var.image.pull_secrets : { name = name }]
    }
    deployment = { enabled = false }
  })

  budget = var.disruption_budget == null ? {} : {
    minAvailable   = var.disruption_budget.min_available
    maxUnavailable = var.disruption_budget.max_unavailable
  }

  fields = {
    replicas     = var.replicas
    antiAffinity = var.anti_affinity
    corefile     = var.corefile
    handBack     = var.hand_back
    # To Kubernetes, a text must be a percentage.
    disruptionBudget = var.disruption_budget == null ? null : { for key, amount in local.budget : key => try(tonumber(amount), amount) if amount != null }
    nodeLocal = var.node_local == null ? null : {
      address    = var.node_local.address
      serveDNSIP = var.node_local.serve_cluster_ip
      watch      = var.node_local.watch
    }
  }
  spec = merge(yamldecode(var.spec), { for key, value in local.fields : key => value if value != null })
}

resource "helm_release" "operator" {
  name        = "keeldns-operator"
  namespace   = "kube-system"
  chart       = local.chart
  values      = [local.common_values, yamlencode({ operator = { enabled = true } })]
  max_history = 10
  timeout     = var.timeout
}

# A release of its own, since both helm and kubernetes_manifest need a CRD to be there before they plan its resources.
resource "helm_release" "resource" {
  name      = "keeldns"
  namespace = helm_release.operator.namespace
  chart     = local.chart
  values = [local.common_values, yamlencode({
    operator = { resource = { enabled = true, spec = local.spec } }
    verify   = { names = var.verify_names, rolloutSeconds = var.timeout }
  })]
  max_history = 10

  # The chart's hook waits for the resource to be ready and for answers. It has the shorter limit, and says why it fails.
  timeout = var.timeout + 200
}

data "kubernetes_service_v1" "dns" {
  depends_on = [helm_release.resource]
  metadata {
    name      = "kube-dns"
    namespace = "kube-system"
  }
}
