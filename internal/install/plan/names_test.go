package plan

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/release"
)

func TestOnlyAnObjectThatTheReleaseHasMayLackAName(t *testing.T) {
	had := &unstructured.Unstructured{Object: map[string]any{"kind": "Job", "metadata": map[string]any{"generateName": "old-"}}}
	rendered := &release.Rendered{Unnamed: []release.Unnamed{{File: "old.yaml", Kind: "Job", GenerateName: "old-"}, {File: "new.yaml", Kind: "Job", GenerateName: "new-"}}}
	warnings, err := checkNames(rendered, &release.Release{Objects: []*unstructured.Unstructured{had}})
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "old.yaml: ") {
		t.Errorf("the warnings are %q", warnings)
	}
	if text := fmt.Sprint(err); !strings.HasPrefix(text, "new.yaml: ") || strings.Contains(text, "old.yaml") {
		t.Errorf("the error is %v", err)
	}
}
