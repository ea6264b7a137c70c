# A release of the coredns chart, as its users have it.
resource "helm_release" "coredns" {
  name      = "coredns"
  namespace = "kube-system"
  chart     = "../../../../testdata/coredns"
  values    = [file("coredns-values.yaml"), yamlencode({ image = { repository = "STOCK_REPOSITORY", tag = "1" } })]
  wait      = false
}
