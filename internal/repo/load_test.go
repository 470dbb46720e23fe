package repo_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/theupdateframework/go-tuf/v2/metadata/config"
	"github.com/theupdateframework/go-tuf/v2/metadata/updater"

	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

func TestAnIndexCaughtHalfPublishedIsFetchedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, trust.ModeChain)
	old := s.read("index.yaml.sig")
	s.publish(indexOf("app@2.0.0"))
	var served atomic.Bool
	s.handle(func(w http.ResponseWriter, r *http.Request) bool {
		first := strings.HasSuffix(r.URL.Path, ".sig") && !served.Swap(true)
		if first {
			_, _ = w.Write(old)
		}
		return first
	})
	if summary, _ := s.accept().Summary("app"); summary.Version != "2.0.0" {
		t.Errorf("got %+v", summary)
	}
}

func TestABucketThatForbidsMissingRoots(t *testing.T) {
	t.Parallel()
	for _, mode := range rootModes {
		s := newSite(t, mode)
		s.handle(func(w http.ResponseWriter, r *http.Request) bool {
			_, err := os.Stat(filepath.Join(s.dir, r.URL.Path))
			if err != nil {
				w.WriteHeader(http.StatusForbidden)
			}
			return err != nil
		})
		s.accept()
	}
}

func TestTheCacheSparesTheIndexAndSurvivesDamage(t *testing.T) {
	t.Parallel()
	s := newSite(t, trust.ModeKeys)
	var bodies atomic.Int32
	s.handle(func(w http.ResponseWriter, r *http.Request) bool {
		if w.Header().Set("ETag", `"1"`); r.URL.Path == "/index.yaml" && r.Header.Get("If-None-Match") == "" {
			bodies.Add(1)
		}
		return false
	})
	want := must(s.accept().Candidates("app", "main"))
	if s.accept(); bodies.Load() != 1 {
		t.Errorf("the index was sent %d times", bodies.Load())
	}
	for _, damage := range []func([]byte) []byte{
		func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("1.0.0"), []byte("6.6.6")) },
		func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("2"), []byte("1")) },
		func(data []byte) []byte { return data[:len(data)/2] },
		func([]byte) []byte { return nil },
	} {
		check(filepath.WalkDir(s.request.Client.CacheDir(), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			return os.WriteFile(path, damage(must(os.ReadFile(path))), 0o600)
		}))
		if diff := cmp.Diff(want, must(s.accept().Candidates("app", "main"))); diff != "" {
			t.Error(diff)
		}
	}
	// The ETag stays the same, as that of a server which looks only at size and second.
	s.publish(indexOf("app@2.0.0"))
	if summary, _ := s.accept().Summary("app"); summary.Version != "2.0.0" {
		t.Errorf("got %+v", summary)
	}
	if catalogs := must(os.ReadDir(filepath.Join(s.request.Client.CacheDir(), "catalogs"))); len(catalogs) != 1 {
		t.Errorf("old catalogs stay: %v", catalogs)
	}
}

func TestPriorities(t *testing.T) {
	t.Parallel()
	high, low := newSite(t, trust.ModeKeys), newSite(t, trust.ModeKeys)
	high.publish(indexOf("z@1.0.0", "z@1.10.0", "z@1.9.0"))
	low.publish(indexOf("z@2.0.0", "a@1.0.0"))
	stack := &repo.Stack{Layers: []repo.Layer{{Name: "high", Loaded: high.accept()}, {Name: "low", Loaded: low.accept()}}}
	offer := must(stack.Versions(t.Context(), "z", ""))
	if offer.Candidates[0].Version != "1.10.0" || !cmp.Equal(offer.Shadowed, []resolve.Shadow{{Repository: "low", Versions: []string{"2.0.0"}}}) {
		t.Errorf("got %+v", offer)
	}
	if offer := must(stack.Versions(t.Context(), "z", "low")); offer.Candidates[0].Version != "2.0.0" {
		t.Errorf("by name: %+v", offer)
	}
	if got := must(stack.Providers(t.Context(), "thing")); !cmp.Equal(got, []string{"z", "a"}) {
		t.Errorf("providers: %v", got)
	}
}

func TestTheStockUpdaterReadsOurTUFRepository(t *testing.T) {
	t.Parallel()
	s := newSite(t, trust.ModeTUF)
	s.rotate(pair(), pair())
	s.publish(indexOf("app@2.0.0"))
	must(s.tuf(s.index...).Refresh())
	settings := must(config.New(s.server.URL, s.read("1.root.json")))
	settings.LocalMetadataDir, settings.LocalTargetsDir = t.TempDir(), t.TempDir()
	client := must(updater.New(settings))
	check(client.Refresh())
	if _, got, err := client.DownloadTarget(must(client.GetTargetInfo("index.yaml")), "", ""); !bytes.Equal(got, s.read(s.served)) {
		t.Errorf("got %q, %v", got, err)
	}
}
