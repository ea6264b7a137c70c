# It has no default because the providers ignore $KUBECONFIG, and so might change another cluster than kubectl shows.
variable "kubeconfig" {
  description = "The path of a kubeconfig whose current context is the cluster."
  type        = string
}

variable "image" {
  type = object({ repository = string, tag = optional(string) })
}

provider "helm" {
  kubernetes = { config_path = var.kubeconfig }
}

provider "kubernetes" {
  config_path = var.kubeconfig
}
