//go:build linux

package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/keeldns/keeldns/test/internal/objects"
	"github.com/keeldns/keeldns/test/internal/wait"
	"github.com/keeldns/keeldns/test/lab/internal/must"
)

// Apply creates or changes objects, their status included.
func (c *Cluster) Apply(list ...objects.Object) (err error) {
	for _, o := range list {
		// A young API server refuses what its caches have not yet seen.
		if !wait.Until(3*time.Second, func() bool { err = c.applyOnce(o); return err == nil }) {
			return err
		}
	}
	return nil
}

func (c *Cluster) applyOnce(o objects.Object) error {
	const options = "?fieldManager=lab&force=true"
	path, version := locate(o.Key())
	o = maps.Clone(o)
	o["apiVersion"] = version
	body, err := json.Marshal(o)
	if err != nil {
		return err
	}
	if err := c.call(http.MethodPatch, path+options, body); err != nil || o["status"] == nil {
		return err
	}
	return c.call(http.MethodPatch, path+"/status"+options, body)
}

// Delete removes objects at once.
func (c *Cluster) Delete(list ...objects.Object) error {
	for _, o := range list {
		path, _ := locate(o.Key())
		if err := c.call(http.MethodDelete, path+"?gracePeriodSeconds=0", nil); err != nil {
			return err
		}
	}
	return nil
}

// Populate creates the numbered namespaces, then the objects for 0 to count-1, several at a time.
func (c *Cluster) Populate(count int, objectsOf func(n int) []objects.Object) {
	for n := range objects.Namespaces {
		must.Do(c.Apply(objects.Namespace(n)))
	}
	const workers = 8
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for n := worker; n < count; n += workers {
				must.Do(c.Apply(objectsOf(n)...))
			}
		})
	}
	group.Wait()
}

// locate gives an object's URL path and apiVersion.
func locate(key objects.Key) (path, version string) {
	version = cmp.Or(map[string]string{
		"EndpointSlice":            "discovery.k8s.io/v1",
		"ClusterRole":              "rbac.authorization.k8s.io/v1",
		"ClusterRoleBinding":       "rbac.authorization.k8s.io/v1",
		"CustomResourceDefinition": "apiextensions.k8s.io/v1",
		"ServiceImport":            "multicluster.x-k8s.io/v1alpha1",
	}[key.Kind], "v1")
	if path = "/apis/" + version; version == "v1" {
		path = "/api/v1"
	}
	if key.Namespace != "" {
		path += "/namespaces/" + key.Namespace
	}
	return path + "/" + strings.ToLower(key.Kind) + "s/" + key.Name, version
}

func (c *Cluster) has(path string) bool { return c.call(http.MethodGet, path, nil) == nil }

func (c *Cluster) call(method, path string, patch []byte) error {
	req, err := http.NewRequest(method, "https://127.0.0.1:6443"+path, bytes.NewReader(patch))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer admin")
	if patch != nil {
		req.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %.400s", method, path, resp.Status, text)
	}
	return err
}
