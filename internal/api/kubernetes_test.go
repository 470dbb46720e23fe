package api_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
)

func TestKubernetesMinorIsThatOfTheLibraries(t *testing.T) {
	modules, err := os.ReadFile("../../go.mod")
	if want := fmt.Sprintf("k8s.io/api v0.%d.", api.KubernetesMinor); err != nil || !strings.Contains(string(modules), want) {
		t.Errorf("go.mod does not have %s: %v", want, err)
	}
}
