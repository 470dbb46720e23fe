package flux

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/backend/flux/compose"
	"github.com/kubepkg/kubepkg/internal/install/content"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// The Secrets that a user can put into a release's namespace, for Flux to reach a server with.
const (
	ownLoginSecret = "kubepkg-registry"
	ownCASecret    = "kubepkg-registry-ca"
)

// labelAccess marks a copy of a login or of a CA with the release that it is for.
const labelAccess = "kubepkg.dev/flux-access"

var providers = map[string]*regexp.Regexp{
	sourcev1.AmazonOCIProvider: regexp.MustCompile(`\.dkr[.-]ecr[.-]`),
	sourcev1.AzureOCIProvider:  regexp.MustCompile(`\.azurecr\.(io|cn|us)$`),
	sourcev1.GoogleOCIProvider: regexp.MustCompile(`(^|\.)gcr\.io$|-docker\.pkg\.dev$`),
}

// access is how Flux reaches the server of one release.
type access struct {
	compose.Access
	// copies are in no record, so that no revision stores a password, and a rollback does not bring back an old one.
	copies   []*corev1ac.SecretApplyConfiguration
	warnings []string
}

func (f *flux) accessTo(ctx context.Context, input *content.Input, server *url.URL) access {
	var own compose.Access
	for name, field := range map[string]*string{ownLoginSecret: &own.Login, ownCASecret: &own.CA} {
		// One that may not be read counts as missing.
		if _, err := f.cluster.Metadata.Resource(secrets).Namespace(input.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			*field = name
		}
	}
	return decideAccess(input.Ref, server, input.Fetcher.Handover(ctx, server), own)
}

// decideAccess prefers the user's own Secrets, then what the cluster has stored, and then the identity of a cloud.
func decideAccess(ref release.Ref, server *url.URL, handed artifact.Handover, own compose.Access) access {
	a, inRegistry := access{Access: own}, server.Scheme == "oci"
	add := func(what string, kind corev1.SecretType, data map[string][]byte) string {
		name := fmt.Sprintf("dev.kubepkg.flux.v1.%s.%s-%.4x", ref.Name, what, sha256.Sum256([]byte(server.Scheme+server.Host)))
		a.copies = append(a.copies, corev1ac.Secret(name, ref.Namespace).WithLabels(map[string]string{labelAccess: ref.Name}).WithType(kind).WithData(data))
		return name
	}
	if a.CA == "" && len(handed.CA) > 0 {
		a.CA = add("ca", corev1.SecretTypeOpaque, map[string][]byte{"ca.crt": handed.CA})
	}
	switch login := handed.Login; {
	case a.Login != "":
	case inRegistry && login != auth.EmptyCredential:
		config, _ := json.Marshal(map[string]map[string]map[string]string{"auths": {server.Host: { // Text can always be encoded.
			"username": login.Username, "password": login.Password, "registrytoken": login.AccessToken, "identitytoken": login.RefreshToken,
		}}})
		a.Login = add("login", corev1.SecretTypeDockerConfigJson, map[string][]byte{corev1.DockerConfigJsonKey: config})
	case login.Username != "":
		a.Login = add("login", corev1.SecretTypeOpaque, map[string][]byte{"username": []byte(login.Username), "password": []byte(login.Password)})
	case handed.OwnLogin || login != auth.EmptyCredential:
		for provider, hosts := range providers {
			if inRegistry && hosts.MatchString(server.Hostname()) {
				a.Provider = provider
				return a
			}
		}
		a.warnings = append(a.warnings, fmt.Sprintf("Flux does not get your login for %s; if it needs one, put that in the Secret %s/%s", server.Host, ref.Namespace, ownLoginSecret))
	}
	if a.Login != own.Login {
		a.warnings = append(a.warnings, fmt.Sprintf("the login for %s is copied to the namespace %s, for Flux", server.Host, ref.Namespace))
	}
	return a
}

func (f *flux) writeAccess(ctx context.Context, a access) error {
	for _, secret := range a.copies {
		if _, err := f.cluster.Typed.CoreV1().Secrets(*secret.Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true}); err != nil {
			return fmt.Errorf("give Flux the Secret %s/%s: %w", *secret.Namespace, *secret.Name, err)
		}
	}
	return nil
}

func (f *flux) deleteAccess(ctx context.Context, ref release.Ref) error {
	client := f.cluster.Metadata.Resource(secrets).Namespace(ref.Namespace)
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: labelAccess + "=" + ref.Name})
	if err != nil {
		return fmt.Errorf("list the logins of release %s: %w", ref, err)
	}
	for _, secret := range list.Items {
		if err := client.Delete(ctx, secret.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete the Secret %s/%s: %w", ref.Namespace, secret.Name, err)
		}
	}
	return nil
}
