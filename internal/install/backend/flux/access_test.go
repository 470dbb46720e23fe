package flux

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"testing"

	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/release"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestDecideAccess(t *testing.T) {
	stored, onLaptop := artifact.Handover{Login: auth.Credential{Username: "ci", Password: "hunter2"}}, artifact.Handover{OwnLogin: true}
	for name, test := range map[string]struct {
		server string
		handed artifact.Handover
		own    compose.Access
		want   string
	}{
		"public":               {server: "oci://registry.test", want: "login= ca= provider= copies=[] warnings=[]"},
		"a registry's login":   {server: "oci://registry.test", handed: stored, want: "copies=[.dockerconfigjson] warnings=[the login for registry.test is copied"},
		"a web server's":       {server: "https://charts.test", handed: stored, want: "copies=[password username]"},
		"a CA":                 {server: "oci://registry.test", handed: artifact.Handover{CA: []byte("PEM")}, want: "copies=[ca.crt] warnings=[]"},
		"the user's Secret":    {server: "oci://registry.test", handed: stored, own: compose.Access{Login: ownLoginSecret}, want: "login=kubepkg-registry ca= provider= copies=[] warnings=[]"},
		"a laptop's login":     {server: "oci://registry.test", handed: onLaptop, want: "copies=[] warnings=[Flux does not get your login for registry.test; if it needs one, put that in the Secret shop/kubepkg-registry"},
		"a web server's token": {server: "https://charts.test", handed: artifact.Handover{Login: auth.Credential{AccessToken: "t"}}, want: "copies=[] warnings=[Flux does not get"},
		"ECR":                  {server: "oci://1.dkr.ecr.eu-west-1.amazonaws.com", handed: onLaptop, want: "provider=aws copies=[] warnings=[]"},
		"ACR":                  {server: "oci://acme.azurecr.io", handed: onLaptop, want: "provider=azure"},
		"Artifact Registry":    {server: "oci://europe-docker.pkg.dev", handed: onLaptop, want: "provider=gcp"},
		"a public one of GCR":  {server: "oci://gcr.io", want: "provider= "},
	} {
		t.Run(name, func(t *testing.T) {
			server, err := url.Parse(test.server)
			Must(t, err)
			got := decideAccess(release.Ref{Namespace: "shop", Name: "web"}, server, test.handed, test.own)
			var keys []string
			for _, secret := range got.copies {
				keys = append(keys, slices.Sorted(maps.Keys(secret.Data))...)
			}
			Says(t, fmt.Sprintf("login=%s ca=%s provider=%s copies=%v warnings=%v", got.Login, got.CA, got.Provider, keys, got.warnings), test.want)
		})
	}
}
