apiVersion: v2
name: coredns
description: The objects that the coredns chart 1.46 makes of test/inputs/platform-values.yaml, for an upgrade to start from.
version: 1.46.2
