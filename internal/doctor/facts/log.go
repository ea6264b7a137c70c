package facts

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/corefile"
	"github.com/keeldns/keeldns/internal/kube"
	"github.com/keeldns/keeldns/internal/survey"
)

const (
	logLines   = "2000"
	logBytes   = "2000000"
	maxLogLine = 300
)

// Log is what the end of a server's log tells.
type Log struct {
	// Reloaded is when the last reload ended, and Refusal why it failed, if it did.
	Reloaded time.Time
	Refusal  string
	// Loop is CoreDNS's last words if it found a loop.
	Loop string
	// Watch is the last complaint about the API server, and Last the last line of all.
	Watch, Last string
}

// readLog reads that of the container before, if the pod is starting over after a crash.
func readLog(ctx context.Context, client *kube.Client, pod *survey.Pod) (Log, error) {
	previous := !pod.Ready() && pod.Running() && pod.ContainerStatus().LastTerminationState.Terminated != nil
	text, err := kube.Body(ctx, kube.Pods.Request(client, http.MethodGet, pod.Namespace).Name(pod.Name).SubResource("log").
		Param("container", pod.Container.Name).Param("previous", strconv.FormatBool(previous)).
		Param("timestamps", "true").Param("tailLines", logLines).Param("limitBytes", logBytes))
	if err != nil {
		return Log{}, err
	}
	return ParseLog(string(text)), nil
}

// ParseLog reads lines that the kubelet has put a time before. It goes by how they start, since the rest of a line
// may be a client's text.
func ParseLog(text string) (log Log) {
	var lastError string
	for line := range strings.Lines(text) {
		stamp, message, _ := strings.Cut(strings.TrimSpace(line), " ")
		at, err := time.Parse(time.RFC3339Nano, stamp)
		if message = corefile.Clip(message, maxLogLine); err != nil || message == "" {
			continue
		}
		has := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
		switch log.Last = message; {
		case has("[INFO] Reloading complete"):
			log.Reloaded, log.Refusal = at, ""
		case has("[INFO] Reloading"):
			lastError = ""
		case has("[ERROR] Restart failed: "):
			log.Reloaded, log.Refusal = at, message
		case has("[ERROR] Reloading failed"): // keeldns has given the cause just before.
			if log.Reloaded, log.Refusal = at, lastError; lastError == "" {
				log.Refusal = message
			}
		case has("[FATAL] plugin/loop: Loop "):
			log.Loop = message
		case has("[ERROR] plugin/kubernetes: ") || has("[WARNING] plugin/kubernetes: ") || has("E") && strings.Contains(message, "Failed to watch"):
			log.Watch = message
		case has("[ERROR] ") && !has("[ERROR] plugin/errors: "):
			lastError = message
		}
	}
	return log
}
