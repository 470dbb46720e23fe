package cluster

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAttachTakesOnlyThrowawayClusters(t *testing.T) {
	for host, ok := range map[string]bool{"https://127.0.0.1:6443": true, "https://cluster.invalid": false} {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := WriteKubeconfig(path, &rest.Config{Host: host}); err != nil {
			t.Fatal(err)
		}
		_, err := Attach(path)
		if ok != (err == nil) || !ok && !strings.Contains(err.Error(), "not a throwaway cluster") {
			t.Errorf("Attach to %s: %v", host, err)
		}
	}
}
