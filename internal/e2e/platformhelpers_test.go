//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

const platformHead = `apiVersion: kubepkg.dev/v1
kind: Platform
name: acme
repositories:
  charts: {url: "%SITE%/helm", type: helm, allowUnsigned: true}
`

// withIndex continues platformHead with the World's signed index.
const withIndex = `  main: {url: "%SITE%/index.yaml", publicKeys: [release.pub], plainHTTPRegistries: ["%REGISTRY%"]}
`

// withPrograms puts programs on the path of kubepkg.
func withPrograms(w *world.World, names ...string) {
	path := tools.BinDir()
	for _, name := range names {
		path += string(os.PathListSeparator) + filepath.Dir(tools.Need(w.T, name))
	}
	w.Env = append(w.Env, "PATH="+path+string(os.PathListSeparator)+os.Getenv("PATH"), "HELMFILE_UPGRADE_NOTICE_DISABLED=1")
}

// withSops gives the World a key, and rules that encrypt every file with it.
func withSops(w *world.World) {
	withPrograms(w, "sops")
	key := w.Tool("age-keygen").Stdout
	w.Write(".sops.yaml", "creation_rules: [{age: "+regexp.MustCompile(`age1\w+`).FindString(key)+"}]")
	w.Env = append(w.Env, "SOPS_AGE_KEY_FILE="+w.Path(w.Write(".home/age.key", key)))
}

func writeEncrypted(w *world.World, name, text string, flags ...string) {
	w.Tool("sops", append(append([]string{"encrypt", "--in-place"}, flags...), w.Write(name, text))...)
}

// textOf joins all files below a folder.
func textOf(w *world.World, dir string) string {
	var all strings.Builder
	w.Must(filepath.WalkDir(w.Path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path) // The test has just written it.
			all.Write(data)
		}
		return err
	}))
	return all.String()
}

// withLogin is a chart that puts its value login into a Secret, and that has a workload which would restart for any other.
var withLogin = fixture.Component{Values: "size: 1\nlogin: ''\nauth: {password: ''}", Files: map[string]string{
	"templates/configmap.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {version: {{ .Chart.AppVersion | quote }}, size: {{ .Values.size | quote }}}}",
	"templates/secret.yaml":    "{apiVersion: v1, kind: Secret, metadata: {name: {{ .Release.Name }}}, stringData: {login: {{ .Values.login | quote }}, password: {{ .Values.auth.password | quote }}}}",
	"templates/deployment.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}, annotations: {values: {{ toJson .Values | sha256sum | quote }}, size: {{ kindOf .Values.size }}}}
    spec: {containers: [{name: main, image: "example.test/app:{{ .Chart.Version }}"}]}`,
}}
