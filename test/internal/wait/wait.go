// Package wait polls for conditions in other processes.
package wait

import "time"

// Until polls until ok holds, and reports false if the time is up first.
func Until(limit time.Duration, ok func() bool) bool {
	for deadline := time.Now().Add(limit); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
