package repo_test

import (
	"crypto/sha256"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/repo/tufrepo"
)

const day = 24 * time.Hour

func TestMain(m *testing.M) {
	trust.PublishPauses = []time.Duration{0}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newKey() trust.PrivateKey { return must(trust.GenerateKey()) }

func signers(keys ...trust.PrivateKey) trust.Signers {
	s := trust.Signers{Threshold: len(keys)}
	for _, key := range keys {
		s.Keys = append(s.Keys, key.Public())
	}
	return s
}

// indexOf has an entry for each "name@version".
func indexOf(entries ...string) *repo.Index {
	index := &repo.Index{Packages: map[string]*repo.Package{}}
	for _, entry := range entries {
		name, version, _ := strings.Cut(entry, "@")
		if index.Packages[name] == nil {
			index.Packages[name] = &repo.Package{}
		}
		spec := &api.PackageSourceSpec{Version: version, Provides: []string{"thing"}, Variants: []api.Variant{{Name: "default"}}}
		index.Packages[name].Versions = append(index.Packages[name].Versions, must(repo.NewEntry(spec)))
	}
	return index
}

// site is a publisher, its server, and one client with a cache.
type site struct {
	t           *testing.T
	mode        trust.Mode
	dir         string
	now         time.Time
	root, index []trust.PrivateKey
	delegations trust.Delegations
	rootVersion int64
	// served is the index's path on the server.
	served string

	server    *httptest.Server
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
	request   repo.Request
}

func newSite(t *testing.T, mode trust.Mode) *site {
	s := &site{t: t, mode: mode, dir: t.TempDir(), now: time.Now().UTC().Truncate(time.Second), root: []trust.PrivateKey{newKey(), newKey()}, index: []trust.PrivateKey{newKey(), newKey()}}
	s.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := s.intercept.Load(); intercept == nil || !(*intercept)(w, r) {
			http.ServeFile(w, r, filepath.Join(s.dir, r.URL.Path))
		}
	}))
	t.Cleanup(s.server.Close)
	s.request = repo.Request{Location: s.server.URL + "/index.yaml", Client: must(artifact.New(artifact.Options{CacheDir: t.TempDir()}))}
	if mode == trust.ModeKeys {
		s.request.Policy.PublicKeys = []string{string(s.index[0].Public().PEM())}
	} else {
		s.request.Policy = trust.Policy{RootKeys: []string{string(s.root[0].Public().PEM()), string(s.root[1].Public().PEM())}, RootThreshold: 2, TUF: mode == trust.ModeTUF}
		s.rotate(s.root, s.index)
	}
	s.publish(indexOf("app@1.0.0"))
	return s
}

func (s *site) write(name string, data []byte) {
	check(atomicfile.WriteUnsynced(filepath.Join(s.dir, name), data, 0o600))
}
func (s *site) read(name string) []byte { return must(os.ReadFile(filepath.Join(s.dir, name))) }

func (s *site) tuf(keys ...trust.PrivateKey) *tufrepo.Repository {
	return &tufrepo.Repository{Dir: s.dir, Keys: keys, Now: s.now, Lifetimes: tufrepo.DefaultLifetimes}
}

// rotate publishes the next root.
func (s *site) rotate(root, index []trust.PrivateKey) {
	keys := append(append([]trust.PrivateKey{}, s.root...), root...)
	s.root, s.index = root, index
	s.rootVersion++
	if s.mode == trust.ModeChain {
		file := must(trust.NewRoot(trust.RootSpec{Version: s.rootVersion, Expires: s.now.Add(365 * day), Root: signers(root...), Index: signers(index...), Delegations: s.delegations}))
		for _, key := range keys {
			file.Sign(key)
		}
		s.write(trust.RootName(s.rootVersion), must(file.Marshal()))
		return
	}
	online, change := signers(index...), s.tuf(append(keys, index...)...).Rotate
	if s.rootVersion == 1 {
		change = s.tuf(keys...).Init
	}
	if outcome := must(change(map[string]trust.Signers{"root": signers(root...), "targets": online, "snapshot": online, "timestamp": online})); len(outcome.Waiting) > 0 {
		s.t.Fatal(outcome.Waiting)
	}
}

// publish dates an index a second after the one before, unless it has a date.
func (s *site) publish(index *repo.Index) {
	s.now = s.now.Add(time.Second)
	if index.Generated.IsZero() {
		index.Dates = trust.Dates{Generated: s.now, Expires: s.now.Add(7 * day)}
	}
	text := must(index.Marshal())
	if s.mode == trust.ModeTUF {
		must(s.tuf(s.index...).Publish(text))
		hash := sha256.Sum256(text)
		s.served = trust.TUFTargetName("index.yaml", hash[:])
		return
	}
	s.served = "index.yaml"
	s.write(s.served, text)
	s.resign(s.index...)
}

// resign replaces the signatures that a client checks first.
func (s *site) resign(keys ...trust.PrivateKey) {
	if s.mode == trust.ModeTUF {
		s.editTimestamp(func(*trust.TUFTimestamp) {}, keys...)
	} else {
		s.write("index.yaml.sig", must(trust.SignIndex(s.read("index.yaml"), keys...)))
	}
}

func (s *site) editTimestamp(edit func(*trust.TUFTimestamp), keys ...trust.PrivateKey) {
	timestamp := must(new(trust.TUFTimestamp).FromBytes(s.read(trust.TUFTimestampName)))
	timestamp.ClearSignatures()
	edit(timestamp)
	for _, key := range keys {
		check(trust.SignTUF(timestamp, key))
	}
	s.write(trust.TUFTimestampName, must(timestamp.ToBytes(false)))
}

// save returns a function that puts the site back as it is now.
func (s *site) save() (restore func()) {
	kept, root, index, version := s.t.TempDir(), s.root, s.index, s.rootVersion
	check(os.CopyFS(kept, os.DirFS(s.dir)))
	return func() {
		check(os.RemoveAll(s.dir))
		check(os.CopyFS(s.dir, os.DirFS(kept)))
		s.root, s.index, s.rootVersion = root, index, version
	}
}

func (s *site) handle(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.intercept.Store(&intercept)
}

func (s *site) load() (*repo.Loaded, error) {
	s.request.Now = s.now
	loaded, err := repo.Load(s.t.Context(), s.request)
	if err == nil {
		s.t.Cleanup(func() { _ = loaded.Close() })
	}
	return loaded, err
}

func (s *site) accept() *repo.Loaded {
	s.t.Helper()
	loaded, err := s.load()
	if err != nil || loaded.Stale != nil {
		s.t.Fatalf("refused: %v %v", err, loaded.Stale)
	}
	return loaded
}

func (s *site) refuse(text string) {
	s.t.Helper()
	if _, err := s.load(); err == nil || !strings.Contains(err.Error(), text) {
		s.t.Fatalf("got %v, want a refusal with %q", err, text)
	}
}
