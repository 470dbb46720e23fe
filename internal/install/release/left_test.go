package release_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/install/release"
)

func parsed(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestWhatBecomesOfALeftHook(t *testing.T) {
	account := parsed(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}")
	running := parsed(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: a}}")
	finished := parsed(t, "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, status: {conditions: [{type: Failed, status: 'True'}]}}")
	for name, c := range map[string]struct {
		left          release.LeftHook
		goes, refused bool
	}{
		"its policy asks for it":         {release.LeftHook{Live: account, Afresh: true}, true, false},
		"a finished Job":                 {release.LeftHook{Live: finished}, true, false},
		"the same Job, which runs":       {release.LeftHook{Live: running, Same: true}, false, false},
		"another Job, which runs":        {release.LeftHook{Live: running}, false, true},
		"a Job of a killed run":          {release.LeftHook{Live: running, Same: true, Overwritable: true}, true, false},
		"an account that differs":        {release.LeftHook{Live: account}, false, true},
		"an account that may be patched": {release.LeftHook{Live: account, Overwritable: true}, false, false},
	} {
		if goes, err := c.left.Goes(); goes != c.goes || (err != nil) != c.refused {
			t.Errorf("%s: got %t, %v", name, goes, err)
		}
	}
}

func TestWhatAReleaseHasMadeWithoutItsMarks(t *testing.T) {
	configMap := func(name, annotations string) *unstructured.Unstructured {
		return parsed(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", annotations: {"+annotations+"}}}")
	}
	const hook = "helm.sh/hook: pre-install"
	rel := &release.Release{
		Settled: []*unstructured.Unstructured{configMap("settled", "")}, Objects: []*unstructured.Unstructured{configMap("failed", "")},
		EarlierHooks: []*unstructured.Unstructured{configMap("hook", hook)},
	}
	for name, c := range map[string]struct {
		live *unstructured.Unstructured
		want bool
	}{
		"an object that lost its marks":       {configMap("settled", ""), true},
		"one that another release has taken":  {configMap("settled", "meta.helm.sh/release-name: other"), false},
		"one that only a failed revision had": {configMap("failed", ""), false},
		"its hook":                            {configMap("hook", hook), true},
		"someone's object of the hook's name": {configMap("hook", ""), false},
		"someone's hook":                      {configMap("other", hook), false},
	} {
		if rel.Made(c.live) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
	if len(rel.Manifests()) != 2 {
		t.Errorf("the manifests are %v", rel.Manifests())
	}
}
