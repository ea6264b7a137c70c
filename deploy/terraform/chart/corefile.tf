locals {
  domain_name = "^[A-Za-z0-9_-]+(\\.[A-Za-z0-9_-]+)*$"
  # For replace(): it leaves the address of IP:PORT or [IP]:PORT.
  with_port = "/^(?:([0-9.]+)|\\[(.+)\\]):[0-9]{1,5}$/"

  describes_corefile = anytrue([
    var.cluster_domain != "cluster.local",
    var.external_zone != null,
    length(var.upstreams) + length(var.static_names) + length(var.aliases) + length(var.stub_domains) > 0,
  ])

  # The first forward line that matches is used, so longer domains go first.
  stub_order = [for entry in reverse(sort([for domain in keys(var.stub_domains) : format("%03d %s", length(domain), domain)])) : split(" ", entry)[1]]

  hosts = flatten([for name, addresses in var.static_names : [for address in addresses : "${address} ${name}"]])

  plugins = concat(
    [for name in ["errors", "health", "ready", "loop", "reload", "loadbalance"] : { name = name }],
    [{ name = "prometheus", parameters = "0.0.0.0:9153" }, { name = "cache", parameters = "30" }],
    [for name, to in var.aliases : {
      name       = "rewrite"
      parameters = "name exact ${name} ${to.service}.${to.namespace}.${to.external ? var.external_zone : "svc.${var.cluster_domain}"}"
    }],
    [for lines in compact([join("\n", local.hosts)]) : { name = "hosts", configBlock = "${lines}\nttl 60\nfallthrough" }],
    [{
      name        = "kubernetes"
      parameters  = "${var.cluster_domain} in-addr.arpa ip6.arpa"
      configBlock = "pods insecure\nfallthrough in-addr.arpa ip6.arpa\nttl 30"
    }],
    # The zone's other names go on to the upstreams.
    [for zone in compact([var.external_zone]) : { name = "k8s_external", parameters = zone, configBlock = "fallthrough" }],
    # Lines of this block and not blocks of their own, so that static names and aliases hold inside stub domains too.
    [for domain in local.stub_order : { name = "forward", parameters = join(" ", concat([domain], var.stub_domains[domain])) }],
    [{
      name        = "forward"
      parameters  = join(" ", concat(["."], var.upstreams, var.fall_back_to_host ? ["/etc/resolv.conf"] : []))
      configBlock = "policy sequential"
    }],
  )

  described_servers = [{ zones = [{ zone = "." }], port = 53, plugins = local.plugins }]
}
