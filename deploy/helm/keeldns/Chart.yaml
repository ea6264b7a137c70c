apiVersion: v2
name: keeldns
description: The DNS of a Kubernetes cluster. Takes the values of the coredns chart.
type: application
version: 0.3.0
appVersion: 0.3.0
home: https://github.com/keeldns/keeldns
keywords: [dns, coredns, node-local-dns]
