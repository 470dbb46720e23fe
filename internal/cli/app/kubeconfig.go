package app

import (
	"cmp"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	// A kubeconfig may name any of the auth providers that kubectl has.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// clientConfig reads the kubeconfig as kubectl does, or else takes the ServiceAccount of the pod that it runs in.
func (e *Env) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = e.Kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: e.Context}
	overrides.AuthInfo.Impersonate = e.As
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
}

// Namespace is that of the kubeconfig's context. A kubeconfig that cannot be read is reported by whatever needs a cluster.
func (e *Env) Namespace() string {
	namespace, _, _ := e.clientConfig().Namespace()
	return cmp.Or(namespace, metav1.NamespaceDefault)
}

func (e *Env) restConfig() (*rest.Config, error) {
	config, err := e.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it names no cluster")
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("read the kubeconfig: %w", err), "choose a cluster with --kubeconfig and --context, or set KUBECONFIG")
	}
	// The library does not apply its overrides to the configuration of a pod.
	if e.As != "" {
		config.Impersonate.UserName = e.As
	}
	if len(e.AsGroups) > 0 {
		if config.Impersonate.UserName == "" {
			return nil, Usagef("--as-group goes with --as: a group needs a user")
		}
		config.Impersonate.Groups = e.AsGroups
	}
	return config, nil
}
