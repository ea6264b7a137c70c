# "tofu test" runs these without a cluster.
mock_provider "helm" {}
mock_provider "kubernetes" {}

variables {
  image = { repository = "registry.example/keeldns" }
}

run "an_unknown_strictness" {
  command = plan
  variables { anti_affinity = "required" }
  expect_failures = [var.anti_affinity]
}

run "two_budgets" {
  command = plan
  variables { disruption_budget = { min_available = 1, max_unavailable = 1 } }
  expect_failures = [var.disruption_budget]
}

run "a_budget_that_blocks_every_drain" {
  command = plan
  variables {
    replicas          = 2
    disruption_budget = { min_available = 2 }
  }
  expect_failures = [var.disruption_budget]
}

run "a_spec_that_is_no_mapping" {
  command = plan
  variables { spec = "- replicas" }
  expect_failures = [var.spec]
}
