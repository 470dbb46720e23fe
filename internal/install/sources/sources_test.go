package sources

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// private is an index behind a password.
type private struct {
	*httptest.Server
	key trust.PrivateKey

	mu       sync.Mutex
	index    []byte
	password string
	requests int
}

func newPrivate(t *testing.T) *private {
	p := &private{key: must(trust.GenerateKey()), password: "hunter2"}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.requests++
		if _, password, _ := r.BasicAuth(); password != p.password {
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasSuffix(r.URL.Path, ".sig") {
			_, _ = w.Write(must(trust.SignIndex(p.index, p.key)))
		} else {
			_, _ = w.Write(p.index)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *private) publish(generated int64, chart *api.Chart) {
	spec := &api.PackageSourceSpec{Version: "1.0.0", Variants: []api.Variant{{Name: "default"}}}
	if chart != nil {
		spec.Variants[0].Components = []api.Component{{Name: "app", Chart: chart}}
	}
	index := repo.Index{Dates: trust.Dates{Generated: time.Unix(generated, 0)}, Packages: map[string]*repo.Package{"app": {Versions: []repo.Entry{must(repo.NewEntry(spec))}}}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.index = must(index.Marshal())
}

func open(t *testing.T, options Options) *Set {
	if options.Artifacts == nil {
		options.Artifacts = must(artifact.New(artifact.Options{CacheDir: t.TempDir(), PlainHTTP: []string{"127.0.0.1:1"}}))
	}
	set := must(Open(options))
	t.Cleanup(set.Close)
	return set
}

func TestAnAdHocSourceRecordsItsOriginWithoutCredentials(t *testing.T) {
	t.Parallel()
	p := newPrivate(t)
	p.publish(1e9, nil)
	options := Options{Group: api.DefaultGroup, AdHoc: []AdHoc{{
		Location: strings.Replace(p.URL, "//", "//me:hunter2@", 1) + "/stable/index.yaml", Policy: trust.Policy{PublicKeys: []string{string(p.key.Public().PEM())}},
	}}}
	source := func() (*api.PackageSource, error) {
		set := open(t, options)
		return set.Source(t.Context(), must(set.Versions(t.Context(), "app", "")).Candidates[0])
	}
	got := must(source())
	if got.Labels[api.LabelRepository] != "stable" || got.Annotations[api.AnnotationOrigin] != p.URL+"/stable/index.yaml" || got.Annotations[api.AnnotationUnsigned] != "" {
		t.Errorf("got %v %v", got.Labels, got.Annotations)
	}
	later := open(t, Options{Artifacts: must(artifact.New(artifact.Options{CacheDir: t.TempDir()}))})
	if hosts := must(later.Fetcher(t.Context(), got)).PlainHTTP(); len(hosts) != 1 {
		t.Errorf("a later run reaches %v without TLS", hosts)
	}
	p.publish(1e9, &api.Chart{Repository: p.URL, Name: "app", Version: "1.0.0"})
	if _, err := source(); err == nil || !strings.Contains(err.Error(), "has no digest") {
		t.Errorf("a signed entry with an unpinned chart gave %v", err)
	}
}

func TestTheClusterRemembers(t *testing.T) {
	t.Parallel()
	ctx, name, p := t.Context(), cluster.UniqueName(), newPrivate(t)
	s := must(store.New(must(kube.Connect(cluster.SharedAPIServer(t).RESTConfig())), name+".kubepkg.dev"))
	check(s.EnsureCRDs(ctx))
	secrets := s.Cluster.Typed.CoreV1().Secrets("default")
	secret := must(secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"username": "me", "password": "hunter2"}}, metav1.CreateOptions{}))
	defer func() {
		check(secrets.Delete(ctx, name, metav1.DeleteOptions{}))
		for _, plural := range []string{store.Packages, store.Sources, store.Revisions, store.Repositories, store.Clusters, store.PackageSets} {
			check(s.Cluster.Dynamic.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).Delete(ctx, plural+"."+s.Group, metav1.DeleteOptions{}))
		}
	}()
	check(s.Create(ctx, &api.Repository{ObjectMeta: metav1.ObjectMeta{Name: "main"}, Spec: api.RepositorySpec{
		URL: p.URL + "/index.yaml", PublicKeys: []string{string(p.key.Public().PEM())}, SecretRef: &api.SecretReference{Namespace: "default", Name: name},
	}}))
	stored := func() *api.Repository { return &must(s.Repositories(ctx))[0] }
	run := func(options Options) *Set {
		options.Store = s
		set := open(t, options)
		must(set.Versions(ctx, "app", ""))
		check(set.Remember(ctx))
		return set
	}

	p.publish(1e9, nil)
	cache := run(Options{}).Artifacts()
	first := stored()
	if run(Options{}); first.Status.Packages != 1 || stored().ResourceVersion != first.ResourceVersion {
		t.Errorf("the status %+v is incomplete, or was written again", first.Status)
	}
	before := p.requests
	if run(Options{Artifacts: cache, Cached: true}); p.requests != before {
		t.Error("a cached Set asked the server")
	}

	p.password, secret.StringData = "rotated", map[string]string{"password": "rotated"}
	must(secrets.Update(ctx, secret, metav1.UpdateOptions{}))
	p.publish(1e9-1, nil)
	status, err := open(t, Options{Store: s}).Refresh(ctx, stored())
	if err == nil || status.Conditions[0].Reason != api.ReasonIndexRefused || status.IndexDigest != first.Status.IndexDigest {
		t.Errorf("a replay to an empty cache gave %v, %+v", err, status)
	}
	run(Options{Artifacts: cache, Cached: true})
}
