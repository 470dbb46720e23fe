package member

import (
	"errors"
	"fmt"
	"strings"

	// With UnsafeFlag, a kubeconfig may name an auth provider.
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubepkg/kubepkg/internal/hint"
)

// UnsafeFlag is the operator's flag that lets a kubeconfig run programs and read files on the hub.
const UnsafeFlag = "allow-unsafe-kubeconfigs"

// Unsafe lists the fields of a kubeconfig that run a program or read a file.
func Unsafe(config *clientcmdapi.Config) []string {
	var fields []string
	note := func(field string, present bool) {
		if present {
			fields = append(fields, field)
		}
	}
	for _, cluster := range config.Clusters {
		note("certificate-authority", cluster.CertificateAuthority != "")
	}
	for _, user := range config.AuthInfos {
		note("exec", user.Exec != nil)
		note("auth-provider", user.AuthProvider != nil)
		note("tokenFile", user.TokenFile != "")
		note("client-certificate", user.ClientCertificate != "")
		note("client-key", user.ClientKey != "")
	}
	return fields
}

// Config reads the current context of a member's kubeconfig. Its errors quote nothing of the text.
func Config(kubeconfig []byte, allowUnsafe bool) (*rest.Config, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig")
	}
	if clientcmdapi.MinifyConfig(config) != nil {
		return nil, errors.New("its current-context is not set, or names what the kubeconfig lacks")
	}
	if fields := Unsafe(config); len(fields) > 0 && !allowUnsafe {
		return nil, hint.With(fmt.Errorf("it has %s, which would run a program or read a file on the hub", strings.Join(fields, " and ")),
			"put a token or a certificate in the kubeconfig itself, or start the operator with --%s", UnsafeFlag)
	}
	result, err := clientcmd.NewNonInteractiveClientConfig(*config, config.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its current context lacks a server, or its credentials are incomplete")
	}
	result.AuthConfigPersister = inMemory{}
	return result, nil
}

// inMemory lets an auth provider refresh its token. The provider keeps the new one, and the Secret stays as it is.
type inMemory struct{}

func (inMemory) Persist(map[string]string) error { return nil }
