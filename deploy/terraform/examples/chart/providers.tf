variable "kubeconfig" {
  type    = string
  default = "~/.kube/config"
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
