// Package hook does the work of the Helm chart's hooks: it tries a Corefile before a release, waits for the rollout
// after it, and keeps a leaving replica until another has taken over.
package hook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keeldns/keeldns/internal/cluster/apiserver"
)

const (
	requestLimit = 5 * time.Second
	maxResponse  = 16 << 20
)

var errGone = errors.New("there is no such object")

// API is one namespace of an API server. The image's program cannot afford client-go, and needs only GET and PATCH.
type API struct {
	server, namespace, token string
	client                   *http.Client
	// poll is the time between the looks of a leaving replica.
	poll time.Duration
	// broken fails every request, so that callers have one kind of failure to deal with.
	broken error
}

// InPod is the API server and the namespace of this pod.
func InPod() API {
	config, err := apiserver.InCluster(os.Getenv, apiserver.ServiceAccount)
	token, tokenErr := os.ReadFile(config.Token.File)
	namespace, namespaceErr := os.ReadFile(filepath.Join(apiserver.ServiceAccount, "namespace"))
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.CA != "" {
		trust.RootCAs = x509.NewCertPool()
		trust.RootCAs.AppendCertsFromPEM([]byte(config.CA))
	}
	return API{
		server: config.Server, namespace: string(namespace), token: strings.TrimSpace(string(token)),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: trust}, Timeout: requestLimit},
		poll:   time.Second, broken: cmp.Or(err, tokenErr, namespaceErr),
	}
}

// object says where one is, such as {"apis/apps/v1", "deployments/coredns"}.
type object struct{ group, path string }

func get[T any](ctx context.Context, a API, o object) (value T, err error) {
	body, err := a.request(ctx, http.MethodGet, o, nil)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

// patch sends a JSON merge patch, which replaces lists whole.
func patch[T any](ctx context.Context, a API, o object, change T) error {
	body, err := json.Marshal(change)
	if err == nil {
		_, err = a.request(ctx, http.MethodPatch, o, body)
	}
	return err
}

func (a API) request(ctx context.Context, method string, o object, body []byte) ([]byte, error) {
	if a.broken != nil {
		return nil, a.broken
	}
	address := a.server + "/" + o.group + "/"
	if a.namespace != "" {
		address += "namespaces/" + a.namespace + "/"
	}
	request, err := http.NewRequestWithContext(ctx, method, address+o.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/merge-patch+json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxResponse))
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	if response.StatusCode == http.StatusNotFound {
		return nil, fmt.Errorf("%s: %w", o.path, errGone)
	}
	var status struct{ Message string }
	_ = json.Unmarshal(body, &status) // A proxy's page has no message, and the code stands in.
	return nil, fmt.Errorf("the API server says: %s", cmp.Or(status.Message, response.Status))
}
