package e2e

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func randomImage(w *world.World, layerSize int64) v1.Image {
	image, err := random.Image(layerSize, 1)
	w.Must(err)
	return mutate.MediaType(image, types.OCIManifestSchema1)
}

func pushImage(w *world.World, ref string, image remote.Taggable) (digest string) {
	w.Must(remote.Push(got(name.ParseReference(w.Expand(ref))), image))
	return artifact.Digest(got(image.RawManifest()))
}

func layerOf(image v1.Image) string { return got(image.Manifest()).Layers[0].Digest.Hex }

func withImages(name, version string, images ...string) fixture.Package {
	return fixture.Package{Name: name, Version: version, Edit: func(spec *api.PackageSourceSpec) { spec.Images = images }}
}

// innerRegistry is a mirror without the referrers API, which notes what is written to it.
type innerRegistry struct {
	*httptest.Server
	mu     sync.Mutex
	writes []string
	// special has, by a blob's hash, the http.HandlerFunc that takes its upload in the registry's place.
	special sync.Map
}

func (m *innerRegistry) onUpload(hash string, handle http.HandlerFunc) { m.special.Store(hash, handle) }

func newInnerRegistry(t *testing.T) *innerRegistry {
	m, handler := &innerRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handle, ok := m.special.Load(strings.TrimPrefix(r.URL.Query().Get("digest"), "sha256:")); ok {
			handle.(http.HandlerFunc)(w, r)
			return
		}
		if r.Method == http.MethodPut {
			m.mu.Lock()
			m.writes = append(m.writes, r.URL.String())
			m.mu.Unlock()
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(m.Close)
	return m
}

// written returns the writes since it was last called.
func (m *innerRegistry) written() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	writes := m.writes
	m.writes = nil
	return strings.Join(writes, "\n")
}

func (m *innerRegistry) flags() string {
	return fmt.Sprintf(" --mirror oci://%s/m --plain-http-registry %[1]s", fixture.Host(m.Server))
}

func (m *innerRegistry) place(w *world.World, repository string) name.Repository {
	return got(name.NewRepository(fixture.Host(m.Server) + "/m/" + artifact.MirrorPath(w.Expand(repository))))
}

const (
	fromSite   = " --repo %SITE%/index.yaml --public-key release.pub --plain-http-registry %REGISTRY%"
	releaseKey = " --public-key release.pub"
)

func TestAPlatformCrossesAnAirGapAndIsUpgradedThere(t *testing.T) {
	w, mirror := world.New(t), newInnerRegistry(t)
	amd64, attestation := randomImage(w, 1000), randomImage(w, 10)
	index := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: amd64, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "amd64"}}},
		mutate.IndexAddendum{Add: randomImage(w, 1000), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}},
		mutate.IndexAddendum{Add: attestation, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "unknown", Architecture: "unknown"}}})
	digest := pushImage(w, "%REGISTRY%/app:1", index)
	pushImage(w, "%REGISTRY%/same:1", index)
	signatureTag := strings.Replace(digest, ":", "-", 1) + ".sig"
	signature := pushImage(w, "%REGISTRY%/app:"+signatureTag, randomImage(w, 10))
	referrer := pushImage(w, "%REGISTRY%/app:referrer", mutate.Subject(randomImage(w, 10), *got(partial.Descriptor(amd64))).(v1.Image))
	pushImage(w, "%REGISTRY%/operator:1", randomImage(w, 10))

	w.Write("tree/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
	w.Write("tree/charts/db/templates/map.yaml", fixture.ConfigMap)
	tree := strings.TrimSpace(typeIn(w, "push tree oci://%REGISTRY%/trees/db --plain-http").Stdout)
	db := fixture.Package{Name: "db", Meta: true, Edit: func(spec *api.PackageSourceSpec) {
		spec.SourceRef = &api.SourceRef{Kind: api.SourceOCIArtifact, URL: tree, Path: "charts"}
		spec.Variants[0].Components = []api.Component{{Name: "db", Path: "db", Install: &api.Install{Namespace: w.ID}}}
	}}
	app := withImages("app", "1.0.0", "%REGISTRY%/app:1@"+digest, "%REGISTRY%/same@"+digest)
	app.Requires = []string{"db"}
	w.Publish(db, app, fixture.Package{Name: "app", Version: "9.0.0"})
	w.Env = []string{"SOURCE_DATE_EPOCH=1700000000"}
	typeIn(w, "bundle create app@1 --image %REGISTRY%/operator:1 -o one.tar"+fromSite, "bundle create app@1 --image %REGISTRY%/operator:1 -o again.tar"+fromSite)
	if w.Read("one.tar") != w.Read("again.tar") {
		t.Error("the same input gave other bytes")
	}

	// The next version shares a layer with the first, in another repository.
	next := got(mutate.AppendLayers(amd64, got(random.Layer(1000, types.OCILayer))))
	app = withImages("app", "1.0.1", "%REGISTRY%/next:2@"+pushImage(w, "%REGISTRY%/next:2", next))
	app.Requires = []string{"db"}
	w.Publish(app)
	if typeIn(w, "bundle create app@1 --since one.tar -o two.tar"+fromSite); strings.Contains(w.Read("two.tar"), "blobs/sha256/"+layerOf(amd64)) {
		t.Error("the second bundle repeats a layer")
	}
	w.Repo.Close()
	w.CacheDir = t.TempDir()

	if !strings.Contains(w.Read("one.tar"), `"bomFormat": "CycloneDX"`) {
		t.Error("the bundle has no SBOM")
	}
	typeIn(w, "bundle inspect one.tar").StdoutHas("app:1@", "2 referrers", "KiB")
	typeIn(w, "bundle verify one.tar"+releaseKey).StdoutHas("2 packages, 2 charts, 2 images", "Unauthenticated", "operator:1")
	typeIn(w, "install app --yes --bundle one.tar"+releaseKey)
	runs(w, "app 1.0.0", "db 1.0.0")
	typeIn(w, "sbom --cluster").StdoutHas("pkg:generic/app@1.0.0", "pkg:oci/same@sha256")

	into := releaseKey + mirror.flags() + " --site inside --node-config nodes"
	isRefused(w, "bundle import two.tar --mirror oci://"+fixture.Host(mirror.Server)+"/empty --plain-http"+releaseKey, "neither in this bundle nor in the mirror")
	isRefused(w, "bundle import one.tar"+into, "--allow-unpinned-images")
	if writes := mirror.written(); writes != "" {
		t.Errorf("refused imports wrote %s", writes)
	}
	typeIn(w, "bundle import one.tar --allow-unpinned-images"+into)
	for _, ref := range []name.Reference{mirror.place(w, "%REGISTRY%/app").Tag("1"), mirror.place(w, "%REGISTRY%/same").Digest(digest)} {
		for _, platform := range got(got(remote.Index(ref)).IndexManifest()).Manifests {
			w.Must(validate.Image(got(remote.Image(ref.Context().Digest(platform.Digest.String())))))
		}
	}
	referrers := got(got(remote.Referrers(mirror.place(w, "%REGISTRY%/app").Digest(got(amd64.Digest()).String()))).IndexManifest()).Manifests
	if got(remote.Head(mirror.place(w, "%REGISTRY%/app").Tag(signatureTag))).Digest.String() != signature || len(referrers) != 1 || referrers[0].Digest.String() != referrer {
		t.Errorf("the signature or the referrer did not arrive: %v", referrers)
	}
	endpoint := fmt.Sprintf("%s/v2/m/%s", mirror.URL, artifact.MirrorPath(w.Expand("%REGISTRY%")))
	fileHolds(w, w.Expand("nodes/containerd/certs.d/%REGISTRY%/hosts.toml"), `[host."`+endpoint+`"]`, "override_path = true")
	fileHolds(w, "nodes/talos-registries.yaml", endpoint)
	mirror.written()
	if typeIn(w, "bundle import one.tar --allow-unpinned-images"+into); mirror.written() != "" {
		t.Error("a second import wrote again")
	}

	typeIn(w, "bundle import two.tar"+into)
	w.Must(validate.Image(got(remote.Image(mirror.place(w, "%REGISTRY%/next").Tag("2")))))
	w.CacheDir = t.TempDir()
	isRefused(w, "bundle import one.tar --allow-unpinned-images"+into, "rollback")
	site := got(os.ReadDir(w.Path("inside")))[0].Name()
	typeIn(w, "upgrade --yes --repo inside/"+site+"/index.yaml"+releaseKey+mirror.flags())
	runs(w, "app 1.0.1", "db 1.0.0")
}

// repack writes a copy of a tar in which edit has had its way with each file. It drops those that edit gives nil for.
func repack(w *world.World, from, to string, edit func(*tar.Header, []byte) []byte) {
	var out bytes.Buffer
	reader, writer := tar.NewReader(strings.NewReader(w.Read(from))), tar.NewWriter(&out)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if data := edit(header, got(io.ReadAll(reader))); data != nil {
			header.Size = int64(len(data))
			w.Must(writer.WriteHeader(header))
			got(writer.Write(data))
		}
	}
	w.Must(errors.Join(writer.Close(), os.WriteFile(w.Path(to), out.Bytes(), 0o600)))
}

func inFile(file string, edit func([]byte) []byte) func(*tar.Header, []byte) []byte {
	return func(header *tar.Header, data []byte) []byte {
		if strings.Contains(header.Name, file) {
			return edit(data)
		}
		return data
	}
}

func flip(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func TestADamagedBundlePublishesNothing(t *testing.T) {
	w, mirror := withoutCluster(t), newInnerRegistry(t)
	image, other := randomImage(w, 100_000), randomImage(w, 10)
	pinned := withImages("app", "1.0.0", "%REGISTRY%/app:1@"+pushImage(w, "%REGISTRY%/app:1", image), "%REGISTRY%/other:1@"+pushImage(w, "%REGISTRY%/other:1", other))
	pinned.Components = []fixture.Component{{Files: map[string]string{"templates/pod.yaml": podOf("%REGISTRY%/absent:1")}}}
	w.Publish(pinned)
	typeIn(w, "bundle create app -o good.tar"+fromSite).StderrHas("absent:1, which no package pins", "omits the unpinned image")
	for want, edit := range map[string]func(*tar.Header, []byte) []byte{
		layerOf(image) + " is damaged":          inFile(layerOf(image), flip),
		got(image.Digest()).Hex + " is damaged": inFile(got(image.Digest()).Hex, flip),
		"chart app 1.0.0":                       inFile("charts/", flip),
		"which the index pins":                  inFile("charts/", func([]byte) []byte { return nil }),
		"tampered":                              inFile("/index.yaml", func(data []byte) []byte { return bytes.Replace(data, []byte("app:1"), []byte("app:2"), 1) }),
		"the signed index of":                   inFile("bundle.yaml", func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("1.0.0"), []byte("1.0.1")) }),
		"lacks the blob sha256:" + layerOf(image): func(header *tar.Header, data []byte) []byte {
			if header.Name == "bundle.yaml" { // The list is made to agree, and is not what counts.
				text := string(data)
				return []byte(text[:strings.Index(text, "images:")] + text[strings.Index(text, "kind:"):])
			}
			return inFile(layerOf(image), func([]byte) []byte { return nil })(header, data)
		},
		"escapes": func(header *tar.Header, data []byte) []byte {
			header.Name = strings.Replace(header.Name, "sbom", "../sbom", 1)
			return data
		},
		"is a link": func(header *tar.Header, _ []byte) []byte {
			header.Typeflag, header.Linkname = tar.TypeSymlink, "other"
			return []byte{}
		},
	} {
		repack(w, "good.tar", "bad.tar", edit)
		isRefused(w, "bundle verify bad.tar"+releaseKey, want)
		isRefused(w, "bundle import bad.tar --site inside"+releaseKey+mirror.flags(), want)
	}
	for _, cut := range []int{1024, 60_000} {
		whole := w.Read("good.tar")
		w.Must(os.WriteFile(w.Path("bad.tar"), []byte(whole[:len(whole)-cut]), 0o600))
		isRefused(w, "bundle inspect bad.tar", "truncated")
	}
	typeIn(w, "repo keygen other")
	isRefused(w, "bundle import good.tar --public-key other.pub --site inside"+mirror.flags(), "wrong key")
	mirror.onUpload(layerOf(image), func(out http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		out.WriteHeader(http.StatusInsufficientStorage)
	})
	isRefused(w, "bundle import good.tar --site inside"+releaseKey+mirror.flags(), layerOf(image), "whether its disk is full")
	if _, err := os.Stat(w.Path("inside")); err == nil || strings.Contains(mirror.written(), "/manifests/") {
		t.Error("a failed import published a site or a manifest")
	}
	mirror.special.Clear()
	typeIn(w, "bundle import good.tar"+releaseKey+mirror.flags())
	if writes := mirror.written(); !strings.Contains(writes, layerOf(image)) || strings.Contains(writes, layerOf(other)) {
		t.Errorf("the import did not upload just what was missing:\n%s", writes)
	}
}

func TestABrokenDownloadResumesAndAFailedOneLeavesNoBundle(t *testing.T) {
	w := withoutCluster(t)
	image := randomImage(w, 600_000)
	layer := got(io.ReadAll(got(got(image.Layers())[0].Compressed())))
	var resumed, corrupt atomic.Bool
	source := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, layerOf(image)):
			w.Repo.Registry.Config.Handler.ServeHTTP(out, r)
		case corrupt.Load():
			_, _ = out.Write(make([]byte, len(layer)))
		case r.Header.Get("Range") != "":
			resumed.Store(true)
			http.ServeContent(out, r, "", time.Time{}, bytes.NewReader(layer))
		default:
			out.Header().Set("Accept-Ranges", "bytes")
			out.Header().Set("Content-Length", fmt.Sprint(len(layer)))
			_, _ = out.Write(layer[:len(layer)/2])
		}
	}))
	defer source.Close()
	w.Publish(withImages("app", "1.0.0", fixture.Host(source)+"/app@"+pushImage(w, "%REGISTRY%/app:1", image)))
	typeIn(w, "bundle create app -o out/good.tar --repo sources --allow-unsigned --plain-http").StderrHas("gets an unsigned index")
	typeIn(w, "bundle verify out/good.tar --allow-unsigned")
	isRefused(w, "bundle verify out/good.tar --allow-unsigned"+releaseKey, "unsigned")
	corrupt.Store(true)
	isRefused(w, "bundle create app -o out/bad.tar --plain-http"+fromSite, "digest mismatch", layerOf(image))
	if left := got(os.ReadDir(w.Path("out"))); len(left) != 1 || !resumed.Load() {
		t.Errorf("resumed: %v; files: %v", resumed.Load(), left)
	}
}

func TestAnIndexThatExpiredOnTheWay(t *testing.T) {
	w, mirror := world.New(t), newInnerRegistry(t)
	w.Publish(fixture.Package{Name: "app"})
	made := time.Now().Add(-72 * time.Hour)
	for i, file := range []string{"older.tar", "all.tar"} {
		w.Env = []string{fmt.Sprint("SOURCE_DATE_EPOCH=", made.Unix()-1+int64(i))}
		typeIn(w, "repo index sources -o old/index.yaml --sign-key release.key --expires 1d")
		typeIn(w, "bundle create app -o "+file+" --repo old/index.yaml --plain-http --allow-expired 9d"+releaseKey).StderrHas("needs --allow-expired")
	}
	w.Repo.Registry.Close()
	w.CacheDir = t.TempDir()
	into := "bundle import all.tar --site site/in" + releaseKey + mirror.flags()
	isRefused(w, into, "expired on "+made.Add(24*time.Hour).UTC().Format(time.DateOnly), "--allow-expired")
	isRefused(w, into+" --allow-expired 1d", "longer ago than")
	typeIn(w, into+" --allow-expired 3d").StdoutHas("accepted although")
	isRefused(w, into+" --allow-expired 9d --root-key release.pub", "downgrade")
	repack(w, "all.tar", "bad.tar", inFile("/index.yaml", func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("name: app"), []byte("name: bad")) }))
	isRefused(w, "bundle verify bad.tar --allow-expired 9d"+releaseKey, "tamper")
	isRefused(w, strings.Replace(into, "all.tar", "older.tar", 1)+" --allow-expired 9d", "rollback")

	add := "repo add main %SITE%/in/old/index.yaml" + releaseKey
	isRefused(w, add, "expired")
	typeIn(w, add+" --allow-expired 3d", "install app --yes"+mirror.flags(), "install app --yes --set a=b"+mirror.flags())
	if w.Object("PackageSource", "app").Field("metadata", "annotations", "kubepkg.dev/accepted-expired") == "" {
		t.Error("the allowance was not recorded")
	}
	w.Object("Repository", "main").Patch(`{"spec":{"allowExpired":null}}`)
	isRefused(w, "upgrade --yes", "expired")
	typeIn(w, "upgrade --yes --allow-expired 3d --plain-http").StderrHas("expired metadata is allowed")
	typeIn(w, "rollback app")
	runs(w, "app 1.0.0")
}
