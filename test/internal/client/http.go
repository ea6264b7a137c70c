package client

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keeldns/keeldns/test/internal/reply"
)

// Get asks for a path on a loopback port, as the kubelet's probes do. The status is a number or reply.None.
func Get(port int, path string) (status, body string) {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get("http://127.0.0.1:" + strconv.Itoa(port) + path)
	if err != nil {
		return reply.None, ""
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // A short body shows as missing lines.
	return strconv.Itoa(resp.StatusCode), string(text)
}

// Samples gives the non-zero samples of one metric, sorted, from a page of metrics.
func Samples(page, name string) (lines []string) {
	for line := range strings.SplitSeq(page, "\n") {
		if (strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")) && !strings.HasSuffix(line, " 0") {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}
