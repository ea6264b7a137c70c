//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// connect lets the test reach the API server itself. Polling with kubectl would take a third of a core.
func (c *Cluster) connect(kubeconfig string) (err error) {
	if c.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return err
	}
	c.Config.Timeout = patience
	c.Config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	c.Config.Dial = c.Control.Dial
	c.api, err = rest.HTTPClientFor(c.Config)
	return err
}

// Get reads a path of the API server as the administrator. It is far cheaper than kubectl for a test that polls.
func (c *Cluster) Get(path string) ([]byte, error) {
	response, err := c.api.Get(c.Config.Host + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return body, err
}

func (c *Cluster) awaitPath(path string) error {
	return c.retry(func() error { _, err := c.Get(path); return err })
}

// Pods lists the pods with a label, such as k8s-app=kube-dns, in every namespace.
func (c *Cluster) Pods(selector string) ([]corev1.Pod, error) {
	body, err := c.Get("/api/v1/pods?labelSelector=" + url.QueryEscape(selector))
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = json.Unmarshal(body, &list)
	return list.Items, err
}

// AwaitPods waits until there are so many pods with a label, all ready and none on its way out.
func (c *Cluster) AwaitPods(t testing.TB, selector string, count int) []corev1.Pod {
	t.Helper()
	pods, err := c.awaitPods(selector, count)
	Check(t, err)
	return pods
}

func (c *Cluster) awaitPods(selector string, count int) (pods []corev1.Pod, err error) {
	err = c.retry(func() error {
		if pods, err = c.Pods(selector); err != nil {
			return err
		}
		for _, pod := range pods {
			if !serving(pod) {
				return fmt.Errorf("pod %s is not ready", pod.Name)
			}
		}
		if len(pods) != count {
			return fmt.Errorf("%d pods have %s, not %d", len(pods), selector, count)
		}
		return nil
	})
	return pods, err
}

func serving(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil
		}
	}
	return false
}
