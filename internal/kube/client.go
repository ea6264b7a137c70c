// Package kube is how the commands on a workstation reach a cluster, with their user's own rights.
//
// It knows only the kinds that they need. client-go's clientset would register every kind as the program starts.
package kube

import (
	"flag"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keeldns/keeldns/internal/version"
)

// requestTimeout is the API server's own limit on a request. It ends the wait for a server that never replies.
const requestTimeout = time.Minute

// Flags choose a cluster as kubectl's do.
type Flags struct{ Kubeconfig, Context string }

// Register adds --kubeconfig and --context.
func (f *Flags) Register(flags *flag.FlagSet) {
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "the kubeconfig's `path` (default $KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&f.Context, "context", "", "the kubeconfig's context, by `name` (default its current one)")
}

// Args are the arguments that have kubectl choose the same cluster.
func (f *Flags) Args() (args []string) {
	if f.Kubeconfig != "" {
		args = append(args, "--kubeconfig="+f.Kubeconfig)
	}
	if f.Context != "" {
		args = append(args, "--context="+f.Context)
	}
	return args
}

// Connect reads the kubeconfig. It sends no request yet.
//
// It silences client-go's log for the whole process, since that only repeats the errors that a command reports itself.
func (f *Flags) Connect() (*Client, error) {
	klog.SetLogger(klog.Logger{})
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.Context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured: give --kubeconfig, or set $%s", clientcmd.RecommendedConfigPathEnvVar)
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return New(config)
}

// Client reaches one cluster. Its errors are those of k8s.io/apimachinery/pkg/api/errors.
type Client struct {
	config *rest.Config
	rest   *rest.RESTClient
}

// New makes a client from a configuration, which it does not change.
func New(config *rest.Config) (*Client, error) {
	statuses := runtime.NewScheme()
	metav1.AddToGroupVersion(statuses, schema.GroupVersion{Version: "v1"})
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(statuses).WithoutConversion()
	config.UserAgent, config.Timeout = "keeldns/"+version.Number, requestTimeout
	config.QPS = -1 // The API server's own fairness does this better.
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return &Client{config, client}, nil
}

// Host is the API server's address.
func (c *Client) Host() string { return c.config.Host }

// Request starts a request that no Resource covers. Give it an AbsPath.
func (c *Client) Request(verb string) *rest.Request { return c.rest.Verb(verb) }
