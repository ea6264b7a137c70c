// Package terraform_test checks what needs neither OpenTofu nor a cluster.
package terraform_test

import (
	"os"
	"regexp"
	"testing"
)

// A module can include no other's variables, and a link would not survive a checkout on Windows. So each has a copy.
func TestSharedVariablesAreTheSame(t *testing.T) {
	for _, name := range []string{"image", "chart", "timeout"} {
		block := regexp.MustCompile(`(?ms)^variable "` + name + `" \{$.*?^\}$`)
		var copies []string
		for _, module := range []string{"chart", "kubeadm"} {
			text, err := os.ReadFile(module + "/variables.tf")
			if err != nil {
				t.Fatal(err)
			}
			copies = append(copies, string(block.Find(text)))
		}
		if copies[0] == "" || copies[0] != copies[1] {
			t.Errorf("the variable %s differs:\n%s\n%s", name, copies[0], copies[1])
		}
	}
}
