package helmchart

import (
	"reflect"
	"strings"
	"testing"

	"helm.sh/helm/v3/pkg/releaseutil"
	"pgregory.net/rapid"
)

func TestManifestsAreSortedAsHelmSortsThem(t *testing.T) {
	long := "spec:\n" + strings.Repeat("  - an item\n\n", longSpec/8)
	part := rapid.SampledFrom([]string{
		long, long + "  - &a x\n", "spec:\n  a: b\n", "kind: Service\n", "kind: Namespace\n", "---\n", "--- # note\n", "# note\n", "\n", "  \n", "status: *a\n",
		"metadata: {name: a}\n", "metadata: {annotations: {helm.sh/hook: pre-install}}\n", "note:" + placeholder + "0-\n",
	})
	rapid.Check(t, func(t *rapid.T) {
		files := map[string]string{}
		for _, name := range []string{"a.yaml", "b.yaml"} {
			files[name] = strings.Join(rapid.SliceOfN(part, 0, 6).Draw(t, name), "")
		}
		wantHooks, want, refused := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
		if refused != nil {
			return // The manifest is parsed afterwards, and refused then.
		}
		if hooks, got, err := sortManifests(files); err != nil || !reflect.DeepEqual(hooks, wantHooks) || !reflect.DeepEqual(got, want) {
			t.Fatalf("the result differs from Helm's: %v", err)
		}
	})
}
