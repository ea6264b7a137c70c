# A platform team's values file, as it is.
module "dns" {
  source = "../../chart"

  image  = var.image
  values = [file("values.yaml"), yamlencode({ verify = { trialSeconds = 8 } })]
}
