package object_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

func TestRunsAndTheirAccounts(t *testing.T) {
	for text, want := range map[string]struct {
		runsOnce, ended bool
		account         string
	}{
		"{metadata: {name: a}, apiVersion: v1, kind: Pod, spec: {containers: []}, status: {phase: Succeeded}}":                                                 {true, true, "default"},
		"{metadata: {name: a}, apiVersion: v1, kind: Pod, spec: {serviceAccount: old, containers: []}, status: {phase: Running}}":                              {true, false, "old"},
		"{metadata: {name: a}, apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Complete, status: 'True'}]}}":                                     {true, true, ""},
		"{metadata: {name: a}, apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Suspended, status: 'True'}]}}":                                    {true, false, ""},
		"{metadata: {name: a}, apiVersion: a.test/v1, kind: Job, status: {conditions: [{type: Complete, status: 'True'}]}}":                                    {false, false, ""},
		"{metadata: {name: a}, apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {serviceAccountName: a, containers: []}}}}":                      {false, false, "a"},
		"{metadata: {name: a}, apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: b, containers: []}}}}}}": {false, false, "b"},
	} {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), obj); err != nil {
			t.Fatal(err)
		}
		account, isWorkload := object.ServiceAccountOf(obj)
		if object.RunsOnce(obj) != want.runsOnce || object.HasEnded(obj) != want.ended || account != want.account || isWorkload != (account != "") {
			t.Errorf("%s: want %+v", text, want)
		}
		written := obj.DeepCopy()
		written.SetResourceVersion("2")
		delete(written.Object, "status")
		relabelled := written.DeepCopy()
		relabelled.SetLabels(map[string]string{"a": "b"})
		if !object.SameContent(obj, written) || object.SameContent(obj, relabelled) {
			t.Errorf("%s: only the label is content", text)
		}
	}
}
