package release

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

func coreObject(kind, name string, annotations map[string]string) *unstructured.Unstructured {
	obj := object.Named(schema.GroupVersionKind{Version: "v1", Kind: kind}, "", name)
	obj.SetAnnotations(annotations)
	return obj
}

func marksOf(holder Ref) map[string]string {
	return map[string]string{AnnotationReleaseName: holder.Name, AnnotationReleaseNamespace: holder.Namespace}
}

func TestHooksRunBeforeAndThenAfterAnOperation(t *testing.T) {
	hooks := []Hook{
		{Object: coreObject("Pod", "check", nil), Events: []string{"post-upgrade", "pre-delete"}},
		{Object: coreObject("Pod", "migrate", nil), Events: []string{"post-upgrade", "pre-upgrade"}},
	}
	var got []string
	for _, run := range HooksOn(OnUpgrade, hooks) {
		got = append(got, run.Event+" "+run.Object.GetName())
	}
	if want := []string{"pre-upgrade migrate", "post-upgrade check", "post-upgrade migrate"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !hooks[0].RunsOn(OnDelete) || hooks[1].RunsOn(OnDelete) {
		t.Error("only check should run on a delete")
	}
}

func TestWhatAHookMayReplace(t *testing.T) {
	own, another := Ref{Namespace: "shop", Name: "web"}, Ref{Namespace: "shop", Name: "db"}
	asHook := map[string]string{AnnotationHook: "pre-install"}
	for _, c := range []struct {
		name    string
		live    *unstructured.Unstructured
		leaves  bool
		refusal string
	}{
		{"an earlier run", coreObject("Secret", "x", asHook), false, ""},
		{"an object of its release", coreObject("Secret", "x", marksOf(own)), false, ""},
		{"one of another release", coreObject("Secret", "x", marksOf(another)), false, "belongs to the Helm release shop/db"},
		{"the user's", coreObject("Secret", "x", nil), false, "is not managed by kubepkg"},
		{"data", coreObject("PersistentVolumeClaim", "x", nil), true, ""},
		{"the release's namespace", coreObject("Namespace", "shop", nil), false, ""},
	} {
		err := CheckHook(own, coreObject(c.live.GetKind(), c.live.GetName(), asHook), c.live)
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.refusal)
		}
		if got := HookLeaves(own, c.live); got != c.leaves {
			t.Errorf("%s: HookLeaves = %t", c.name, got)
		}
	}
}
