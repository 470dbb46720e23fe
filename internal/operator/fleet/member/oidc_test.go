package member

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestAMembersTokenIsRefreshed(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".signature"
	// The server is both the issuer and the member, which echoes the credentials.
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/.well-known/openid-configuration":
			_, _ = fmt.Fprintf(w, `{"token_endpoint": "https://%s/token"}`, r.Host)
		case "/token":
			_, _ = fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q}`, token)
		default:
			_, _ = io.WriteString(w, r.Header.Get("Authorization"))
		}
	}))
	defer server.Close()
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	kubeconfig := fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %[1]q, certificate-authority-data: %[2]s}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %[1]q, idp-certificate-authority-data: %[2]s, client-id: hub, refresh-token: old}}}}]
`, server.URL, ca)

	_, err := Config(kubeconfig, false)
	kubetest.Says(t, err, "auth-provider")
	config, err := Config(kubeconfig, true)
	kubetest.Must(t, err)
	client, err := rest.HTTPClientFor(config)
	kubetest.Must(t, err)
	response, err := client.Get(server.URL + "/version")
	kubetest.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	sent, err := io.ReadAll(response.Body)
	kubetest.Must(t, err)
	kubetest.Is(t, string(sent), "Bearer "+token)
}
