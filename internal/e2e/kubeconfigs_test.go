//go:build unix

package e2e

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// tunnelTo is an HTTP proxy that connects to one address only, and counts its connections.
func tunnelTo(t *testing.T, address string) (url string, connections *atomic.Int32) {
	connections = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", address)
		if err != nil {
			response.WriteHeader(http.StatusBadGateway)
			return
		}
		defer func() { _ = upstream.Close() }()
		client, _, err := http.NewResponseController(response).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		connections.Add(1)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream) }()
		_, _ = io.Copy(upstream, client)
	}))
	t.Cleanup(server.Close)
	return server.URL, connections
}

func TestEveryKindOfKubeconfigWorks(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"})
	admin, token := w.Kubeconfig, w.Cluster.RESTConfig().BearerToken
	write := func(name string, edit func(*clientcmdapi.Config, *clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
		config, err := clientcmd.LoadFromFile(admin)
		w.Must(err)
		current := config.Contexts[config.CurrentContext]
		edit(config, config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
		w.Must(clientcmd.WriteToFile(*config, w.Path("configs/"+name)))
		return w.Path("configs/" + name)
	}
	withUser := func(name string, user clientcmdapi.AuthInfo) string {
		return write(name, func(_ *clientcmdapi.Config, _ *clientcmdapi.Cluster, was *clientcmdapi.AuthInfo) { *was = user })
	}
	w.Write("configs/token", token)
	w.Write("configs/login", `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$TOKEN'"}}'`)
	w.Must(os.Chmod(w.Path("configs/login"), 0o700))
	tunnel, tunnelled := tunnelTo(t, strings.TrimPrefix(w.Cluster.RESTConfig().Host, "https://"))

	for _, w.Kubeconfig = range []string{
		withUser("file", clientcmdapi.AuthInfo{TokenFile: "token"}),
		withUser("exec", clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: "./login", InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
			Env: []clientcmdapi.ExecEnvVar{{Name: "TOKEN", Value: token}},
		}}),
		write("proxy", func(_ *clientcmdapi.Config, cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			cluster.ProxyURL = tunnel
		}),
		write("clusters", func(config *clientcmdapi.Config, _ *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			config.AuthInfos = nil
		}) + ":" +
			write("users", func(config *clientcmdapi.Config, _ *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
				config.Clusters = nil
			}),
	} {
		w.OK("repo", "list").StdoutHas("main")
	}
	kubetest.Is(t, tunnelled.Load() > 0, "true")

	// A ServiceAccount's token is a JWT that has not expired, so the issuer is not asked.
	w.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: me}}")
	issued, err := w.Kube.Typed.CoreV1().ServiceAccounts(w.ID).CreateToken(t.Context(), "me", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	w.Must(err)
	w.Kubeconfig = withUser("oidc", clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{
		Name: "oidc", Config: map[string]string{"idp-issuer-url": w.Repo.Site.URL, "client-id": "kubepkg", "id-token": issued.Status.Token},
	}})
	w.Fails("repo", "list").StderrHas(`User "system:serviceaccount:%ID%:me" cannot`)

	w.Kubeconfig = withUser("act-as", clientcmdapi.AuthInfo{Token: token, Impersonate: "jane"})
	w.Fails("repo", "list").StderrHas(`User "jane" cannot`)
	w.Fails("repo", "list", "--as", "joe").StderrHas(`User "joe" cannot`)
	w.OK("repo", "list", "--as-group", "system:masters").StdoutHas("main")
	w.Kubeconfig = admin
	w.Run("repo", "list", "--as-group", "system:masters").Exits(2).StderrHas("--as-group goes with --as")
}
