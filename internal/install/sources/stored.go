package sources

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// Policy returns the trust policy that a Repository declares.
func Policy(spec *api.RepositorySpec) trust.Policy {
	policy := trust.Policy{PublicKeys: spec.PublicKeys, AllowUnsigned: spec.AllowUnsigned}
	if spec.Trust != nil {
		policy = trust.Policy{RootKeys: spec.Trust.RootKeys, RootThreshold: int(spec.Trust.RootThreshold), TUF: spec.Trust.Format == api.TrustFormatTUF}
	}
	policy.AllowUnsigned = policy.Mode() == trust.ModeUnsigned
	if spec.AllowExpired != nil {
		policy.AllowExpired = spec.AllowExpired.Duration
	}
	return policy
}

func (s *Set) loadStored(ctx context.Context, r *api.Repository, cached bool) repo.Layer {
	client, err := s.clientOf(ctx, r)
	if err != nil {
		return repo.Layer{Name: r.Name, Loaded: &repo.Loaded{}, Err: err}
	}
	request := repo.Request{
		Location: r.Spec.URL, Policy: Policy(&r.Spec), Client: client, Cached: cached,
		Cluster: &repo.ClusterMemory{UID: string(r.UID), Accepted: accepted(&r.Status)},
	}
	if cached && s.options.Patience != nil {
		request.Until, request.Late = s.options.Patience(r), errors.New("its index has not arrived yet")
		if failure := lastFailure(r); failure != "" {
			request.Until, request.Late = time.Now(), errors.New(failure)
		}
	}
	layer := s.load(ctx, r.Name, request)
	layer.Last = accepted(&r.Status)
	return layer
}

// lastFailure says why the last refresh of a Repository with its present spec failed, or is "".
func lastFailure(r *api.Repository) string {
	ready := meta.FindStatusCondition(r.Status.Conditions, api.ConditionReady)
	if ready == nil || ready.Status == metav1.ConditionTrue || ready.ObservedGeneration != r.Generation {
		return ""
	}
	return ready.Message
}

// clientOf reads a Repository's Secret once for each Set, so a new Set sees a rotated one.
func (s *Set) clientOf(ctx context.Context, r *api.Repository) (*artifact.Client, error) {
	known, _ := s.clients.LoadOrStore(r.Name, &lazy[*artifact.Client]{})
	return known.(*lazy[*artifact.Client]).get(func() (*artifact.Client, error) {
		var access artifact.Access
		if ref := r.Spec.SecretRef; ref != nil {
			if s.options.Store == nil {
				return nil, errors.New("its secretRef needs a cluster")
			}
			secret, err := s.options.Store.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
			if err != nil {
				return nil, fmt.Errorf("read its Secret %s/%s: %w", ref.Namespace, ref.Name, err)
			}
			if access, err = AccessFromSecret(secret); err != nil {
				return nil, err
			}
		}
		access.Origin, access.PlainHTTP = r.Spec.URL, r.Spec.PlainHTTPRegistries
		return s.options.Artifacts.With(access), nil
	})
}

// AccessFromSecret reads the keys username, password, token, ca.crt and .dockerconfigjson.
// The caller sets the Origin that the first three are for.
func AccessFromSecret(secret *corev1.Secret) (artifact.Access, error) {
	text := func(key string) string { return strings.TrimRight(string(secret.Data[key]), "\r\n") }
	access := artifact.Access{Username: text("username"), Password: text("password"), Token: text("token"), CA: secret.Data["ca.crt"]}
	if access.Token == "" {
		access.Token = text("bearerToken")
	}
	if config := secret.Data[corev1.DockerConfigJsonKey]; len(config) > 0 {
		access.DockerConfigs = [][]byte{config}
	}
	if access.Username+access.Password+access.Token == "" && len(access.CA)+len(access.DockerConfigs) == 0 {
		return access, hint.With(fmt.Errorf("the Secret %s/%s holds no credentials", secret.Namespace, secret.Name),
			"give it username and password, token, ca.crt or .dockerconfigjson")
	}
	return access, nil
}
