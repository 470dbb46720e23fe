package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestOversizedInputIsRefusedAtOnce(t *testing.T) {
	w := withoutCluster(t)
	w.Publish(fixture.Package{Name: "app"})
	for _, name := range []string{"big.yaml", "big.tgz"} {
		w.Must(os.Truncate(w.Path(w.Write(name, "")), 1<<30))
	}
	for _, line := range []string{
		"init r --chart ./big.tgz", "init r --manifest ./big.yaml --version 1.0.0", "trust sign big.yaml --key release.key", "repo publish big.yaml oci://%REGISTRY%/index",
	} {
		isRefused(w, line, "larger than the limit")
	}
	w.Write("values.yaml", "a: ["+strings.Repeat("1,", 2<<20)+"1]")
	w.Fails(w.FromRepo("plan", "app", "--no-cluster", "-f", "values.yaml")...).StderrHas("values.yaml", "larger than 3 MiB")
}

func TestValuesThatTheClusterCannotStoreFailThePlan(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "app", Components: []fixture.Component{{Files: map[string]string{"templates/a.yaml": kubetest.ConfigMap("a", "a: b")}}}})
	w.Write("values.yaml", "a: "+strings.Repeat("x", 1530<<10))
	isRefused(w, "plan app -f values.yaml", "at most 1520 KiB", "valuesFrom")
	w.Write("values.yaml", "a: "+strings.Repeat("x", 1510<<10))
	typeIn(w, "install app -f values.yaml --yes")
}

func TestAnAddressThatNeverAnswersIsAnError(t *testing.T) {
	w := withoutCluster(t)
	listener := got(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	w.Write("silent", "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: 'http://"+listener.Addr().String()+"'}}]}")
	isRefused(w, "list --kubeconfig silent", "has not answered")
}

func TestFloodsAreCutShort(t *testing.T) {
	w := withoutCluster(t)
	w.Write("loop/Chart.yaml", "{apiVersion: v2, name: loop, version: 1.0.0}")
	w.Write("loop/templates/a.yaml", `{{ define "again" }}{{ include "again" . }}{{ end }}{{ include "again" . }}`)
	if said := isRefused(w, "template ./loop", "more calls", "nested reference").Stderr; len(said) > 2000 {
		t.Errorf("the error has %d bytes", len(said))
	}
	w.Publish(fixture.Package{Name: "app"})
	var repeated strings.Builder
	for i := range 300 {
		fmt.Fprintf(&repeated, "k%d: 1\nk%[1]d: 2\n", i)
	}
	w.Write("values.yaml", repeated.String())
	if said := w.OK(w.FromRepo("plan", "app", "--no-cluster", "-f", "values.yaml")...).StderrHas("more warnings").Stderr; strings.Count(said, "\n") > 101 {
		t.Errorf("there are %d lines of warnings", strings.Count(said, "\n"))
	}
	w.OK("repo", "deprecate", "site/index.yaml", "app", "--reason", "\u202eflipped", "--sign-key", "release.key")
	w.OK(w.FromRepo("show", "app", "-o", "json")...).StdoutHas(`\u202eflipped`)
}
