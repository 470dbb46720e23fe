package repo_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// standsIn expects that what is served is refused with its likely cause, and that the accepted version is offered.
func (s *site) standsIn(version string) {
	s.t.Helper()
	loaded, err := s.load()
	if err != nil || loaded.Stale == nil {
		s.t.Fatalf("the last accepted index did not stand in: %v", err)
	}
	if why := loaded.Stale.Error(); !strings.Contains(why, "CDN") || strings.Contains(why, "tamper") || repo.Reason(loaded.Stale) != api.ReasonIndexRefused {
		s.t.Errorf("the reason is %s: %s", repo.Reason(loaded.Stale), why)
	}
	if summary, _ := loaded.Summary("app"); summary.Version != version {
		s.t.Errorf("it offers %s, want %s", summary.Version, version)
	}
	s.request.Fallback = repo.FallbackNever
	s.refuse("CDN")
	s.request.Fallback = repo.FallbackWhenTransient
}

func TestACDNPairsAnIndexWithAnotherReleasesSignature(t *testing.T) {
	for name, mode := range map[string]trust.Mode{"one key": trust.ModeKeys, "two keys": trust.ModeKeys, "chain": trust.ModeChain} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, mode)
			if name == "one key" {
				s.index = s.index[:1]
			}
			var indexes, signatures [][]byte
			for _, entry := range []string{"app@0.0.0", "app@1.0.0", "app@2.0.0", "app@3.0.0"} {
				s.publish(indexOf(entry))
				indexes, signatures = append(indexes, s.read("index.yaml")), append(signatures, s.read("index.yaml.sig"))
			}
			serve := func(index, signature int) {
				s.write("index.yaml", indexes[index])
				s.write("index.yaml.sig", signatures[signature])
			}
			serve(0, 1)
			s.refuse("CDN") // Nothing was accepted yet.
			serve(1, 1)
			s.accept()
			for _, pair := range [][2]int{{1, 2}, {2, 1}, {0, 1}, {1, 0}} {
				serve(pair[0], pair[1])
				s.standsIn("1.0.0")
			}
			// A signature without a key id, beside an index that is new too, may as well be by another key.
			if serve(2, 3); name == "one key" {
				s.refuse("wrong key")
			} else {
				s.standsIn("1.0.0")
			}
			serve(1, 1)
			s.write("index.yaml", bytes.Replace(indexes[1], []byte("app"), []byte("apq"), 1))
			s.refuse("tamper")

			serve(2, 2)
			s.accept()
			serve(2, 3)
			s.now = s.now.Add(9 * day)
			s.refuse("cannot be used (expired")
		})
	}
}

func TestACDNLacksWhatANewTUFTimestampNames(t *testing.T) {
	for _, name := range []string{"2.snapshot.json", "2.targets.json", "the index"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, trust.ModeTUF)
			s.accept()
			s.publish(indexOf("app@2.0.0"))
			check(os.Remove(filepath.Join(s.dir, strings.Replace(name, "the index", s.served, 1))))
			s.standsIn("1.0.0")
		})
	}
}

func TestACDNKeepsOneFileOfATUFRepositoryWithoutConsistentSnapshots(t *testing.T) {
	for _, name := range []string{"metadata/timestamp.json", "metadata/snapshot.json", "metadata/targets.json", "targets/index.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newForeignTUF(t)
			f.release("app@1.0.0")
			f.accept()
			old := f.read(name)
			f.release("app@2.0.0")
			f.write(name, old)
			f.standsIn("1.0.0")
		})
	}
}

func TestFilesOnDiskAreNotTakenForACDNs(t *testing.T) {
	t.Parallel()
	s := newSite(t, trust.ModeKeys)
	s.request.Location = filepath.Join(s.dir, "index.yaml")
	s.accept()
	old := s.read("index.yaml")
	s.publish(indexOf("app@2.0.0"))
	s.write("index.yaml", old)
	s.refuse("tampering")
}
