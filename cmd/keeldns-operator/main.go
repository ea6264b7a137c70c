// Command keeldns-operator keeps a cluster's DNS as its CoreDNS resource describes it.
package main

import "log"

func main() { log.Fatal("the operator is not built yet") }
