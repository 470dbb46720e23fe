package build

import (
	"slices"
	"strings"
	"testing"
)

func TestGitOrigin(t *testing.T) {
	for location, want := range map[string]string{
		"https://github.com/o/r/releases/download/v1.2.3/install.yaml":     "https://github.com/o/r v",
		"https://github.com/o/r/releases/download/chart-1.2.3/r-1.2.3.tgz": "https://github.com/o/r chart-",
		"https://github.com/o/r/archive/refs/tags/v1.2.3.tar.gz":           "https://github.com/o/r v",
		"https://raw.githubusercontent.com/o/r/1.2.3/deploy/all.yaml":      "https://github.com/o/r ",
		"https://gitlab.test/group/sub/r/-/archive/v1.2.3/r-v1.2.3.tar.gz": "https://gitlab.test/group/sub/r v",
		"https://github.com/o/r/releases/download/v11.2.3/install.yaml":    " ",
		"https://github.com/o/r/releases/download/v1.2.30/install.yaml":    " ",
		"https://downloads.test/v1.2.3/install.yaml":                       " ",
	} {
		if repository, prefix, _ := gitOrigin(location, "v1.2.3"); repository+" "+prefix != want {
			t.Errorf("%s: got %q and %q, want %q", location, repository, prefix, want)
		}
	}
}

func TestMovedImages(t *testing.T) {
	at := "@sha256:" + strings.Repeat("a", 64)
	pinned := []string{"r.test/app:1.0.0" + at, "r.test/gone:3" + at, "r.test/worker:v1.0.0" + at, "r.test/tool:7" + at, "r.test/same:1" + at}
	got := movedImages(pinned, []string{"r.test/app:1.0.0", "r.test/gone:3", "r.test/same:1"}, []string{"r.test/app:2.0.0", "r.test/same:1"}, "1.0.0", "2.0.0")
	if want := []string{"r.test/app:2.0.0", "r.test/same:1", "r.test/worker:v2.0.0", "r.test/tool:7" + at, "r.test/same:1" + at}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWithVersion(t *testing.T) {
	for text, want := range map[string]string{
		"r/1.2.3/1.2.3.tar.gz":  "r/2.0.0/2.0.0.tar.gz",
		"v1.2.3-1.2.3":          "v2.0.0-2.0.0",
		"11.2.3/1.2.30/1.2.3.4": "11.2.3/1.2.30/1.2.3.4",
	} {
		if got := withVersion(text, "v1.2.3", "v2.0.0"); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
