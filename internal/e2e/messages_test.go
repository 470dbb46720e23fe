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
	typeIn(w, "rollback app", "plan app --set image.tag=2").StdoutHas("undoes the rollback")
	if plan := typeIn(w, "plan app --set replicas=2").Stdout; strings.Contains(plan, "undoes") {
		t.Errorf("another value leaves the rollback in place, but the plan says:\n%s", plan)
	}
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
	tryIn(w, "upgrade --set a=b").Exits(2).StderrHas("--set", "`kubepkg install NAME`").Omits("did you mean")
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

func TestNotesDoNotShowTheChartsOwnSecret(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app", Components: []fixture.Component{{Files: map[string]string{
		"templates/secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}",
		"templates/NOTES.txt":   "Log in with correct-horse, or export PASSWORD=$(kubectl get secret login).",
	}}}})
	typeIn(w, "install app --yes").StdoutHas("Log in with", "PASSWORD=$(kubectl get").Omits("correct-horse")
	runOperator(w)
	typeIn(w, "install app --set again=true --yes --verbose").StdoutHas("Log in with").Omits("correct-horse")
}

func TestARemovalHasADryRun(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"})
	typeIn(w, "install app --yes", "remove app --dry-run").StdoutHas("1 to remove").StderrHas("Nothing was changed")
	typeIn(w, "list").StdoutHas("app")
}

func TestEveryRefusalOfRightsHasAHint(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"})
	for _, line := range []string{"plan app", "status app", "history app"} {
		w.Fails(append(strings.Fields(line), "--as", "nobody")...).StderrHas("forbidden", "hint: ask the cluster's administrator")
	}
}

func TestASavedPlanIsStaleAfterAHold(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"}, fixture.Package{Name: "app", Version: "1.1.0"})
	typeIn(w, "install app@1.0.0 --yes", "plan app@1.1.0 --save saved.plan", "hold app")
	w.Fails("apply", "saved.plan", "--yes").StderrHas("the plan is stale: the hold on app is new")
}

func TestTheHintToAdoptAChartKeepsTheVersionThatRuns(t *testing.T) {
	w := world.New(t)
	old, newer := got(w.Repo.Pack("web", "1.0.0", fixture.Component{})), got(w.Repo.Pack("web", "2.0.0", fixture.Component{}))
	url := got(w.Repo.ServeCharts("charts", old, newer))
	w.Tool("helm", "install", "web", url+"/web-1.0.0.tgz", "-n", "%ID%", "--create-namespace").Exits(0)
	adoption := "adopt " + url + "/web --name web --namespace %ID% --allow-unsigned"
	w.Fails("install", url+"/web", "-n", "%ID%", "--allow-unsigned", "--yes").StderrHas("`kubepkg " + adoption + "`")
	typeIn(w, adoption+" --yes", "list").StdoutHas("1.0.0")
}

func TestAPlanShowsTheAccessThatANewHookGrants(t *testing.T) {
	w := world.New(t)
	hooked := []fixture.Component{{Files: map[string]string{
		"templates/map.yaml": fixture.ConfigMap,
		"templates/hook.yaml": `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}],
  metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: migrate}, subjects: [{kind: ServiceAccount, name: default}]}`,
	}}}
	w.Offer(fixture.Package{Name: "app"}, fixture.Package{Name: "app", Version: "1.1.0", Components: hooked}, fixture.Package{Name: "app", Version: "1.2.0", Components: hooked})
	typeIn(w, "install app@1.0.0 --yes", "install app@1.1.0 --yes").StdoutHas("adds access", "get on secrets")
	typeIn(w, "plan app@1.2.0").Omits("adds access")
}

func TestAHintRepeatsTheSourceFlagsWhereTheyAreAccepted(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app"})
	w.Run(w.FromRepo("upgrade", "./chart")...).Exits(2).StderrHas("`kubepkg list` shows")
	w.Run(w.FromRepo("upgrade", "app@1.0.0", "--mirror", "oci://mirror.test/a")...).Exits(2).StderrHas("`kubepkg install app@1.0.0 ", "--mirror=oci://mirror.test/a")
}
