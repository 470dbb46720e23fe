// Package workload writes the inputs of the benchmarks, each for kubepkg and for its peers.
package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubepkg/kubepkg/internal/api"
)

// files writes below a directory, and keeps the errors for the end.
type files struct {
	dir string
	err error
}

func (f *files) write(name string, data []byte) {
	path := filepath.Join(f.dir, name)
	f.err = errors.Join(f.err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}

// source gives a PackageSource with one variant as a line of JSON.
func (f *files) source(name string, spec api.PackageSourceSpec, requires []api.Requirement, components ...api.Component) []byte {
	spec.Variants = []api.Variant{{Name: api.DefaultVariant, Requires: requires, Components: components}}
	source := api.PackageSource{Spec: spec}
	source.APIVersion, source.Kind, source.Name = api.GroupVersion(api.DefaultGroup).String(), "PackageSource", name
	text, err := json.Marshal(source)
	f.err = errors.Join(f.err, err)
	return append(text, '\n')
}

func requirements(names []string, version string) (list []api.Requirement) {
	for _, name := range names {
		list = append(list, api.Requirement{Package: name, Version: version})
	}
	return list
}

// appTemplates takes the pod's delay from the end of the release's name.
const appTemplates = `{{- $name := .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      annotations: {sim.test/ready-after: {{ splitList "-" $name | last }}s}
    spec:
      containers: [{name: app, image: "example.test/app:1"}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec: {selector: {app: {{ $name }}}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}}
data: {note: {{ .Values.note | quote }}}
`

// Platform writes packages that require each other and take 1 to 4 s to turn ready:
//
//	charts/app/     their one chart, which belongs at oci://REGISTRY/charts
//	sources/        PackageSources; the meta package platform requires all the others
//	helmfile.yaml   the same releases, in the same order
//
// It returns their names, and the time on the critical path, which no installer can beat.
func Platform(dir, registry string, packages int) (names []string, limit time.Duration, err error) {
	f, random := &files{dir: dir}, newTwister()
	f.write("charts/app/Chart.yaml", []byte("apiVersion: v2\nname: app\nversion: 1.0.0\n"))
	f.write("charts/app/values.yaml", []byte("note: \"\"\n"))
	f.write("charts/app/templates/app.yaml", []byte(appTemplates))
	helmfile, readyAt := []byte("helmDefaults: {wait: true}\nreleases:\n"), map[string]time.Duration{}
	for i := range packages {
		seconds := 1 + random.below(4)
		name, needs := fmt.Sprintf("p%03d-%d", i, seconds), random.sample(names, random.below(3))
		helmfile = fmt.Appendf(helmfile, "- name: %s\n  namespace: %[1]s\n  chart: ./charts/app\n  needs:\n", name)
		for _, need := range needs {
			readyAt[name] = max(readyAt[name], readyAt[need])
			helmfile = fmt.Appendf(helmfile, "  - %s/%[1]s\n", need)
		}
		readyAt[name] += time.Duration(seconds) * time.Second
		names, limit = append(names, name), max(limit, readyAt[name])
		f.write("sources/"+name+".yaml", f.source(name, api.PackageSourceSpec{Version: "1.0.0", Rollback: &api.Rollback{Safe: true}}, requirements(needs, "^1"), api.Component{
			Name: name, Chart: &api.Chart{Repository: "oci://" + registry + "/charts", Name: "app", Version: "1.0.0"}, Install: &api.Install{Namespace: name},
		}))
	}
	f.write("sources/platform.yaml", f.source("platform", api.PackageSourceSpec{Version: "1.0.0"}, requirements(names, "")))
	f.write("helmfile.yaml", helmfile)
	return names, limit, f.err
}
