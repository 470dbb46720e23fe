package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestChartsAndTreesThroughARegistryAndAMirror(t *testing.T) {
	t.Parallel()
	base, ctx := ociURL(serve(t, newRegistry().ServeHTTP)), t.Context()
	publisher, archive := newClient(t, Options{}), chartArchive("app", "x")
	ref := ChartRef{Repository: base + "/charts", Name: "app", Version: "1.0.0+a"}
	ref.Digest = must(publisher.PushChart(ctx, ref, archive, Origin{})).LayerDigest
	if again := must(publisher.PushChart(ctx, ref, archive, Origin{})); !again.Reused || again.Reference.Tag != "1.0.0_a" {
		t.Errorf("the second push gave %+v", again)
	}
	_, err := publisher.PushChart(ctx, ref, chartArchive("app", "y"), Origin{})
	wantError(t, err, "immutable")
	if tgz, _, err := newClient(t, Options{}).Chart(ctx, ref); !bytes.Equal(tgz, archive.Data) {
		t.Errorf("fetch: %v", err)
	}

	// The original host is a server that has stopped.
	gone := serve(t, nil)
	gone.Close()
	upstream := ChartRef{Repository: gone.URL + "/Charts", Name: "app", Version: "1.0.0", Digest: ref.Digest}
	must(publisher.PushChart(ctx, upstream.InMirror(base+"/m"), archive, Origin{}))
	mirrored := newClient(t, Options{Mirror: base + "/m"})
	if _, _, err := mirrored.Chart(ctx, upstream); err != nil {
		t.Error(err)
	}
	original := must(ParseOCI(ociURL(gone) + "/tree"))
	original.Digest = must(publisher.PushTree(ctx, original.InMirror(base+"/m").URL(), Files{"a/b.yaml": []byte("b")}, Origin{})).Reference.Digest
	tree, digest, err := mirrored.Tree(ctx, original.URL())
	if err != nil || digest != original.Digest || string(must(fs.ReadFile(tree, "a/b.yaml"))) != "b" {
		t.Errorf("tree: %s, %v", digest, err)
	}
}

func TestASiteInARegistry(t *testing.T) {
	t.Parallel()
	location, client := ociURL(serve(t, newRegistry().ServeHTTP))+"/index", newClient(t, Options{})
	site, name, _ := client.Site(location)
	if _, err := site.Get(t.Context(), name, 10, false); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing repository gave %v", err)
	}
	must(client.PushSite(t.Context(), location, map[string][]byte{name: []byte("i"), "root/1.yaml": []byte("r")}))
	if got := must(must(site.Get(t.Context(), "root/1.yaml", 10, false)).Read()); string(got) != "r" {
		t.Errorf("got %q", got)
	}
	if _, err := site.Get(t.Context(), "root/2.yaml", 10, false); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
}

func TestRegistryLogins(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the credential helper is a shell script")
	}
	inner := newRegistry()
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			w.Header().Set("Www-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		inner.ServeHTTP(w, r)
	})
	host, dir := server.Listener.Addr().String(), t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	write("docker-credential-test", "#!/bin/sh\necho '{\"Username\":\"me\",\"Secret\":\"hunter2\"}'\n")
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(dir, "helm.json"))
	auths := func(key string) string {
		return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, key, base64.StdEncoding.EncodeToString([]byte("me:hunter2")))
	}
	push := func(client *Client) error {
		_, err := client.PushChart(t.Context(), ChartRef{Repository: ociURL(server), Name: "app", Version: "1.0.0"}, chartArchive("app", "x"), Origin{})
		return err
	}
	for _, c := range []struct{ docker, helm, warning, err string }{
		{docker: auths(host)},
		{docker: auths("https://" + host + "/")},
		{helm: auths(host)},
		{docker: `{"credsStore":"test"}`},
		{docker: fmt.Sprintf(`{"credHelpers":{%q:"test"}}`, host)},
		{docker: auths(host), helm: `{"credsStore":"absent"}`, warning: "docker-credential-absent"},
		{docker: auths("127.0.0.1:1"), err: "needs a login"},
	} {
		write("config.json", c.docker)
		write("helm.json", c.helm)
		warning := ""
		err := push(newClient(t, Options{Warn: func(text string) { warning += text }}))
		if (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) || (warning == "") != (c.warning == "") || !strings.Contains(warning, c.warning) {
			t.Errorf("%+v: error %v, warning %q", c, err, warning)
		}
	}
	if err := push(newClient(t, Options{}).With(Access{DockerConfigs: [][]byte{[]byte(auths(host))}})); err != nil {
		t.Errorf("a Secret's login: %v", err)
	}
	for _, spelling := range dockerHubNames {
		write("config.json", auths(spelling))
		if got := must(newClient(t, Options{}).registryCredential(t.Context(), "registry-1.docker.io")); got.Password != "hunter2" {
			t.Errorf("the login under %s was not found", spelling)
		}
	}
}

func TestNames(t *testing.T) {
	digest := Digest(nil)
	for image, want := range map[string]string{
		"nginx": "docker.io/library/nginx", "index.docker.io/a/b:1": "docker.io/a/b:1", "localhost:5000/a:1@" + digest: "localhost:5000/a:1@" + digest,
		"a/b@" + digest: "docker.io/a/b@" + digest, "Upper": "", "a:": "", "a@sha256:00": "",
	} {
		if ref, err := ParseImage(image); (err == nil) != (want != "") || err == nil && ref.String() != want {
			t.Errorf("%s: got %s, %v", image, ref, err)
		}
	}
	for _, location := range []string{"https://me:secret@a.test/i?token=secret", "https://me:sec/r?et@a.test/i"} {
		if got := Redact(location); got != "https://a.test/i" {
			t.Errorf("%s is shown as %s", location, got)
		}
	}
	if got := MirrorPath("oci://Reg:5000//_a b_/"); got != "reg-5000/a-b" {
		t.Errorf("mirror path %s", got)
	}
}

func TestUnpackRefuses(t *testing.T) {
	for want, header := range map[string]tar.Header{
		"escapes": {Name: "a/../../b"}, "is a link": {Name: "a", Typeflag: tar.TypeSymlink, Linkname: "b"}, "limit": {Name: "a", Size: 1 << 40},
	} {
		var buffer bytes.Buffer
		compressor := gzip.NewWriter(&buffer)
		if err := errors.Join(tar.NewWriter(compressor).WriteHeader(&header), compressor.Close()); err != nil {
			t.Fatal(err)
		}
		_, err := Unpack(buffer.Bytes())
		wantError(t, err, want)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(chartArchive("a", "x").Data))))))
	f.Fuzz(func(t *testing.T, plain []byte) {
		var buffer bytes.Buffer
		compressor := must(gzip.NewWriterLevel(&buffer, gzip.NoCompression))
		must(compressor.Write(plain))
		_ = compressor.Close()
		files, _ := Unpack(buffer.Bytes())
		for name := range files {
			if !filepath.IsLocal(name) {
				t.Fatalf("%q leaves the archive", name)
			}
		}
	})
}
