package containers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// lastWordsEnv makes the test binary a container that prints the variable's value and fails.
const lastWordsEnv = "KUBEPKG_TEST_LAST_WORDS"

// crashingPod runs the test binary, which the node has too, as its container or as its init container.
func crashingPod(t *testing.T, restartPolicy, list, words string) string {
	self, err := os.Executable()
	kubetest.Must(t, err)
	containers := fmt.Sprintf(`%s: [{name: work, image: "%s/pause:1", command: [/suite], volumeMounts: [{name: suite, mountPath: /suite}],
  env: [{name: LOGIN, valueFrom: {secretKeyRef: {name: login, key: key}}}, {name: %s, value: "%s as $(LOGIN) \e[2J"}]}]`, list, nodeRegistry, lastWordsEnv, words)
	if list == "initContainers" {
		containers += `, containers: [{name: app, image: "` + nodeRegistry + `/pause:1"}]`
	}
	return fmt.Sprintf(`{metadata: {labels: {app: web}}, spec: {restartPolicy: %s, terminationGracePeriodSeconds: 0,
  volumes: [{name: suite, hostPath: {path: %q}}], %s}}`, restartPolicy, self, containers)
}

func TestAFailureShowsTheLog(t *testing.T) {
	w := newWorld(t)
	chart := func(name, template string) fixture.Package {
		return fixture.Package{Name: name, Components: []fixture.Component{{Files: map[string]string{"templates/all.yaml": template}}}}
	}
	hook := func(name, restartPolicy string) fixture.Package {
		return chart(name, `{apiVersion: batch/v1, kind: Job, metadata: {name: `+name+`, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed}},
  spec: {backoffLimit: `+map[string]string{"Never": "0", "OnFailure": "2"}[restartPolicy]+`, template: `+crashingPod(t, restartPolicy, "containers", name+" gave up")+"}}")
	}
	w.Offer(hook("once", "Never"), hook("again", "OnFailure"), chart("web", `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {selector: {matchLabels: {app: web}}, template: `+crashingPod(t, "Always", "initContainers", "web gave up")+"}}"))
	const secret = "open-sesame"
	w.Apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: " + secret + "}}")
	logOf := func(name string) string { return "| " + name + ` gave up as (redacted) \x1b[2J` }
	stored := func(kinds string) string {
		return w.Tool("kubectl", "get", kinds, "--all-namespaces", "-o", "yaml").Stdout
	}

	failed := w.Fails("install", "again", "web", "--yes", "--timeout", "45s")
	failed.StderrHas(logOf("again"), logOf("web"), "again failed: pod again-", "container work exited with status 1", "BackOff:").Omits(secret, "\x1b")
	kubetest.Omits(t, stored("packages.%GROUP%"), "gave up")
	w.OK("remove", "again", "web", "--yes")

	w.Offer(chart("tested", `{apiVersion: batch/v1, kind: Job, metadata: {name: check, annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: hook-failed}},
  spec: {backoffLimit: 0, template: `+crashingPod(t, "Never", "containers", "check gave up")+"}}"))
	w.OK("install", "tested", "--yes")
	w.Fails("test", "tested").StdoutHas("failed  Job", logOf("check")).Omits(secret, "\x1b")

	operator := w.Start(strings.Fields("operator run --metrics-bind-address 0 --health-probe-bind-address 0 --retry-backoff 1h --retry-backoff-max 1h")...)
	operator.AwaitStderr(`"leading"`)
	w.Fails("install", "once", "--yes").StderrHas("The operator applies the plan", logOf("once")).Omits(secret, "\x1b")
	w.OK("status", "once").StdoutHas(logOf("once"))
	kubetest.Says(t, w.Object("Package", "once").Field("status", "conditions", api.ConditionDiagnosed, "message"), logOf("once"))
	operator.AwaitStderr("exited with status 1")
	history := w.Tool("helm", "history", "once", "--namespace", w.ID, "-o", "json").Stdout
	kubetest.Omits(t, stored("packagerevisions.%GROUP%,events")+history+operator.Stderr(), "gave up", secret)
}
