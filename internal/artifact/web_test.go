package artifact

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func helmIndexOf(links map[string]string) string {
	text := "apiVersion: v1\nentries:\n"
	for name, link := range links {
		text += fmt.Sprintf("  %s:\n  - version: v1.0.0\n    urls: [%q]\n", name, link)
	}
	return text
}

func TestChartsOfOneHelmRepositoryShareItsIndex(t *testing.T) {
	t.Parallel()
	links := map[string]string{}
	for i := range 10 {
		links[fmt.Sprint("c", i)] = fmt.Sprintf("files/c%d.tgz", i)
	}
	// It makes the index too large to parse as one tree, under a name that YAML might take for a number.
	filler := "  2fa:\n" + strings.Repeat("  - description: "+strings.Repeat("x", 1000)+"\n", 25<<10)
	var indexes, archives atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/charts/index.yaml" {
			indexes.Add(1)
			fmt.Fprint(w, helmIndexOf(links), filler)
			return
		}
		archives.Add(1)
		w.Header().Set("Content-Encoding", "gzip") // As a badly set up bucket does.
		_, _ = w.Write(chartArchive(strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/charts/files/"), ".tgz"), "x").Data)
	})
	client := newClient(t, Options{})
	ref := func(name string) ChartRef {
		return ChartRef{Repository: server.URL + "/charts", Name: name, Version: "1.0.0", Digest: Digest(chartArchive(name, "x").Data)}
	}
	var group sync.WaitGroup
	for name := range links {
		group.Go(func() {
			if _, _, err := client.Chart(t.Context(), ref(name)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if err := os.WriteFile(client.blobPath(ref("c0").Digest), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"c0", "c1"} {
		if tgz, _, err := client.Chart(t.Context(), ref(name)); err != nil || Digest(tgz) != ref(name).Digest {
			t.Errorf("%s again: %v", name, err)
		}
	}
	if indexes.Load() != 1 || archives.Load() != 11 {
		t.Errorf("%d index and %d archive requests, want 1, and 10 and one for the damaged copy", indexes.Load(), archives.Load())
	}
	changed := ref("c2")
	changed.Digest = Digest([]byte("other"))
	_, _, err := client.Chart(t.Context(), changed)
	wantError(t, err, "digest mismatch")
	_, _, err = client.Chart(t.Context(), ChartRef{Repository: server.URL + "/charts", Name: "c1", Version: "2.0.0"})
	wantError(t, err, "no such version")
}

func TestCredentialsStayWithTheirOrigin(t *testing.T) {
	t.Parallel()
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization") + r.Header.Get("Referer"); got != "" {
			t.Errorf("%s was told %q", r.URL, got)
		}
		_, _ = w.Write(chartArchive("a", "x").Data)
	})
	home := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/index.yaml":
			fmt.Fprint(w, helmIndexOf(map[string]string{"linked": other.URL + "/a.tgz", "redirected": "a.tgz"}))
		default:
			http.Redirect(w, r, other.URL+"/a.tgz", http.StatusFound)
		}
	})
	plain := newClient(t, Options{})
	for repository, client := range map[string]*Client{
		home.URL: plain.With(Access{Origin: home.URL, Username: "me", Password: "hunter2"}),
		strings.Replace(home.URL, "//", "//me:hunter2@", 1): plain,
	} {
		for _, name := range []string{"linked", "redirected"} {
			if _, _, err := client.Chart(t.Context(), ChartRef{Repository: repository, Name: name, Version: "1.0.0"}); err != nil {
				t.Error(err)
			}
		}
		if _, _, err := client.Chart(t.Context(), ChartRef{Repository: repository, Name: "absent", Version: "1.0.0"}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a missing chart gave %v", err)
		}
	}
	_, err := plain.Download(t.Context(), home.URL+"/index.yaml", "", 1000)
	wantError(t, err, "401")
	if origin(must(url.Parse("https://A/x"))) != origin(must(url.Parse("https://a:443"))) {
		t.Error("the default port makes another origin")
	}
}

func TestHelmsOwnRepositoriesGiveLoginAndCA(t *testing.T) {
	server, ca := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		fmt.Fprint(w, user)
	})
	dir := t.TempDir()
	config := fmt.Sprintf("repositories:\n- {url: %s/a, username: ann, caFile: %q}\n- {url: %[1]s/b, username: bob}\n", server.URL, filepath.Join(dir, "ca"))
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "ca"), ca, 0o600), os.WriteFile(filepath.Join(dir, "r"), []byte(config), 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(dir, "r"))
	if got, err := newClient(t, Options{}).Download(t.Context(), server.URL+"/b/index.yaml", "", 100); string(got) != "bob" {
		t.Errorf("logged in as %q, %v", got, err)
	}
}

func TestPrivateCAAndNoRedirectToPlainHTTP(t *testing.T) {
	t.Parallel()
	plain := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	secure, ca := serveTLS(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, plain.URL, http.StatusFound) })
	client := newClient(t, Options{})
	_, err := client.Download(t.Context(), secure.URL, "", 100)
	wantError(t, err, "certificate")
	_, err = client.With(Access{CA: ca}).Download(t.Context(), secure.URL, "", 100)
	wantError(t, err, "refused a redirect from https")
}

func TestEndlessAndStalledBodiesStop(t *testing.T) {
	t.Parallel()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		drip := time.NewTicker(10 * time.Millisecond)
		defer drip.Stop()
		for r.Context().Err() == nil {
			switch r.URL.Path {
			case "/silent":
				<-r.Context().Done()
			case "/drip":
				<-drip.C
				_, _ = w.Write([]byte("#"))
				w.(http.Flusher).Flush()
			default:
				_, _ = w.Write(make([]byte, 64<<10))
			}
		}
	})
	for _, path := range []string{"/silent", "/drip"} {
		_, err := newClient(t, Options{Stall: 200 * time.Millisecond}).Get(t.Context(), server.URL+path, 1<<20, false)
		wantError(t, err, "stalled")
	}
	_, err := newClient(t, Options{}).Get(t.Context(), server.URL+"/endless", 1<<20, false)
	wantError(t, err, "limit of 1 MiB")
}

func TestPassingFaultsAreRetried(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "5")
			fmt.Fprint(w, "wh")
		default:
			fmt.Fprint(w, "whole")
		}
	})
	if got, err := newClient(t, Options{}).Download(t.Context(), server.URL, "", 100); string(got) != "whole" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGetAsksOnlyWhetherAFileChanged(t *testing.T) {
	t.Parallel()
	var bodies atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-Modified-Since") == "" {
			bodies.Add(1)
		}
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader("content"))
	})
	client := newClient(t, Options{})
	get := func(fresh bool, wantBodies int32) {
		t.Helper()
		if got := must(must(client.Get(t.Context(), server.URL, 100, fresh)).Read()); string(got) != "content" || bodies.Load() != wantBodies {
			t.Errorf("got %q after %d bodies, want %d", got, bodies.Load(), wantBodies)
		}
	}
	get(false, 1)
	get(false, 1)
	get(true, 2)
	if err := os.WriteFile(must(filepath.Glob(filepath.Join(client.CacheDir(), "web", "*")))[0], []byte("cOntent"), 0o600); err != nil {
		t.Fatal(err)
	}
	get(false, 3)
}

func TestALargeLocalFileIsHashedAgainWhenOneByteChanges(t *testing.T) {
	t.Parallel()
	path, data := filepath.Join(t.TempDir(), "index.yaml"), bytes.Repeat([]byte("x"), largeFile+1)
	site, name, err := newClient(t, Options{}).Site(path)
	for _, last := range []byte("aab") {
		data[len(data)-1] = last
		if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
		if file := must(site.Get(t.Context(), name, 1<<30, false)); file.Digest != Digest(data) {
			t.Errorf("a stale digest for %c", last)
		}
	}
	if _, err := site.Get(t.Context(), "absent", 1, false); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}
