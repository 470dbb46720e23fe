package artifact

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

func TestMain(m *testing.M) {
	// The user's own logins stay out of the tests.
	for _, name := range []string{"DOCKER_CONFIG", "HELM_REGISTRY_CONFIG", "HELM_REPOSITORY_CONFIG"} {
		_ = os.Setenv(name, filepath.Join(os.TempDir(), "kubepkg-absent"))
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newClient(t *testing.T, options Options) *Client {
	if options.CacheDir == "" {
		options.CacheDir = t.TempDir()
	}
	options.PlainHTTP = []string{"127.0.0.1"}
	return must(New(options))
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func serveTLS(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, ca []byte) {
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func newRegistry() http.Handler { return registry.New(registry.Logger(log.New(io.Discard, "", 0))) }

func ociURL(server *httptest.Server) string { return strings.Replace(server.URL, "http", "oci", 1) }

func chartArchive(name, note string) Archive {
	return must(Pack(Files{"Chart.yaml": []byte("apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n"), "values.yaml": []byte("note: " + note)}, name))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}
