package e2e

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestAPlanNamesItsCauses(t *testing.T) {
	w := world.New(t)
	named := map[string]string{"templates/configmap.yaml": fixture.ConfigMap, "templates/issuer.yaml": kubetest.ConfigMap(`"{{ .Values.issuer }}"`, "a: b")}
	w.Offer(fixture.Package{Name: "app", RollbackSafe: true, Components: []fixture.Component{{Files: named}}},
		fixture.Package{Name: "app", Version: "0.9.0", RollbackSafe: true})
	platform := func(password string) {
		w.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %ID%}}
---
{apiVersion: v1, kind: Secret, metadata: {name: platform}, stringData: {values.yaml: "{issuer: letsencrypt, db: {password: ` + password + `}}"}}`)
	}
	platform("hunter2-first")
	typeIn(w, "install app --values-secret %ID%/platform --yes --diff").StdoutHas("create ConfigMap %ID%/letsencrypt").Omits("hunter2")
	platform("hunter2-second")
	typeIn(w, "install app --yes").StdoutHas("new values from a Secret or a ConfigMap for app: db.password").StderrHas("app: reconfiguring").Omits("hunter2")
	typeIn(w, "install app --set image.tag=2 --yes").StdoutHas("new values for app: image.tag")
	typeIn(w, "rollback app", "plan app --set replicas=2").StdoutHas("undoes the rollback")
	typeIn(w, "install app@0.9 --yes").StderrHas("app: downgrading")
	w.Object("Package", "app").Patch(`{"spec": {"suspend": true}}`)
	w.Write("app.yaml", "{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: app}, spec: {version: '0.9'}}")
	typeIn(w, "apply -f app.yaml --dry-run").StdoutHas("drops suspend")
}

func TestAHintWorksWhenItIsFollowed(t *testing.T) {
	w := withoutCluster(t)
	schema := map[string]string{"values.schema.json": `{"required": ["host"]}`}
	w.Publish(fixture.Package{Name: "app", Components: []fixture.Component{{Values: "port: 80", Files: schema}}})
	command := regexp.MustCompile("`kubepkg (show [^`]+)`").FindStringSubmatch(w.Fails(w.FromRepo("template", "app")...).Stderr)
	if command == nil {
		t.Fatal("the error proposes no command")
	}
	typeIn(w, command[1]).StdoutHas("port: 80")
	tryIn(w, "nosuch -o x").Exits(2).StderrHas(`has no command "nosuch"`)
	tryIn(w, "upgrade --set a=b").Exits(2).StderrHas("--set").Omits("did you mean")
}

func TestHelpFitsEightyColumns(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		out.Reset()
		kubetest.Must(t, cmd.Help())
		for line := range strings.Lines(out.String()) {
			// A command line is copied, so it stays whole.
			if utf8.RuneCountInString(line) > 81 && !strings.Contains(line, "kubepkg ") && !strings.Contains(cmd.Example, line[:len(line)-1]) && !strings.Contains(cmd.CommandPath(), "completion") {
				t.Errorf("%s: %s", cmd.CommandPath(), line)
			}
		}
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(cli.NewRoot(app.NewEnv(strings.NewReader(""), &out, io.Discard)))
}
