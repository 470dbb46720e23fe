package member

import (
	"fmt"
	"strings"
	"testing"
)

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, `{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", %s}}],
users: [{name: u, user: {%s}}, {name: unused, user: {tokenFile: elsewhere}}]}`, cluster, user)
}

func TestAKubeconfigIsOnlyData(t *testing.T) {
	if config, err := Config(kubeconfig("", "token: secret"), false); err != nil || config.BearerToken != "secret" {
		t.Errorf("got %v, %v", config, err)
	}
	const exec = "exec: {command: login, apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never}"
	for field, text := range map[string][]byte{
		"certificate-authority": kubeconfig("certificate-authority: ca.crt", ""),
		"exec":                  kubeconfig("", exec),
		"auth-provider":         kubeconfig("", "auth-provider: {name: oidc}"),
		"tokenFile":             kubeconfig("", "tokenFile: token"),
		"client-certificate":    kubeconfig("", "client-certificate: tls.crt"),
		"client-key":            kubeconfig("", "client-key: tls.key"),
	} {
		if _, err := Config(text, false); err == nil || !strings.Contains(err.Error(), "it has "+field+",") {
			t.Errorf("%s: got %v", field, err)
		}
	}
	if config, err := Config(kubeconfig("", exec), true); err != nil || config.ExecProvider == nil {
		t.Errorf("with the flag: got %v, %v", config, err)
	}
	if _, err := Config([]byte("users: CANARY123"), false); err == nil || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("got %v", err)
	}
}
