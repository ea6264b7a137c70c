# "tofu test" runs these without a cluster.
mock_provider "helm" {}
mock_provider "kubernetes" {}

variables {
  image = { repository = "registry.example/keeldns" }
}

run "a_tag_in_the_repository" {
  command = plan
  variables { image = { repository = "registry.example/keeldns:1" } }
  expect_failures = [var.image]
}

run "a_range_for_an_address" {
  command = plan
  variables { cluster_ip = "10.96.0.10/12" }
  expect_failures = [var.cluster_ip]
}

run "half_a_replica" {
  command = plan
  variables { replicas = 1.5 }
  expect_failures = [var.replicas]
}

run "a_host_name_for_an_upstream" {
  command = plan
  variables { upstreams = ["192.0.2.1:53", "dns.example.org"] }
  expect_failures = [var.upstreams]
}

run "no_resolver_at_all" {
  command = plan
  variables { fall_back_to_host = false }
  expect_failures = [var.fall_back_to_host]
}

run "a_line_in_a_name" {
  command = plan
  variables { static_names = { "a\nwhoami" = ["192.0.2.1"] } }
  expect_failures = [var.static_names]
}

run "an_external_alias_without_a_zone" {
  command = plan
  variables { aliases = { "a.example.org" = { namespace = "a", service = "b", external = true } } }
  expect_failures = [var.aliases]
}

run "a_stub_domain_without_servers" {
  command = plan
  variables { stub_domains = { consul = [] } }
  expect_failures = [var.stub_domains]
}

run "two_corefiles" {
  command = plan
  variables {
    upstreams = ["[2001:db8::1]:53", "2001:db8::2", "192.0.2.1:5353"]
    servers   = [{ plugins = [{ name = "whoami" }] }]
  }
  expect_failures = [helm_release.dns]
}

run "two_documents_in_a_text" {
  command = plan
  variables { values = ["replicaCount: 3\n---\nservers: []"] }
  expect_failures = [helm_release.dns]
}

run "servers_are_seen_however_they_are_saved" {
  command = plan
  variables { values = ["", "# only a comment", "\uFEFF---\r\nservers: [{port: 53}]\r\n---\r\n"] }
  plan_options { target = [helm_release.dns] }
  assert {
    condition     = local.raw_servers
    error_message = "The module's own Corefile would replace the user's."
  }
}
