package chart

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kubepkg/kubepkg/internal/api"
)

func TestChartsOfAPIVersion3AreRefusedByName(t *testing.T) {
	for _, path := range []string{"app/Chart.yaml", "app/charts/new/Chart.yaml"} {
		tree := fstest.MapFS{"app/Chart.yaml": {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")}}
		tree[path] = &fstest.MapFile{Data: []byte("{apiVersion: v3, name: new, version: 1.0.0}")}
		_, err := FromTree(tree, &api.Variant{}, &api.Component{Name: "app", Path: "app"})
		if err == nil || !strings.Contains(err.Error(), "chart new has apiVersion: v3") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestDefaultsOfSeveralDocumentsMerge(t *testing.T) {
	defaults, err := ReadDefaults([]byte("---\na: {b: 9007199254740993, c: 1}\n---\na: {c: 2}\n"))
	if text, _ := json.Marshal(defaults); err != nil || string(text) != `{"a":{"b":9007199254740993,"c":2}}` {
		t.Errorf("got %s (%v)", text, err)
	}
}
