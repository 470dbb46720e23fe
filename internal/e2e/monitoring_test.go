package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestPrometheusTakesTheAlertsAndTheDashboard(t *testing.T) {
	t.Parallel()
	w := world.Offline(t)
	w.OK("operator", "chart", "-o", "chart.tgz")
	rendered := w.Tool("helm", "template", "chart.tgz", "--kube-version", "1.34.0", "--set", "metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true").Stdout
	var rules, panels string
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var obj struct {
			Kind string
			Spec json.RawMessage
			Data map[string]string
		}
		w.Must(yaml.Unmarshal([]byte(document), &obj))
		switch obj.Kind {
		case "PrometheusRule":
			rules = string(obj.Spec)
		case "ConfigMap":
			panels = obj.Data["kubepkg.json"]
		}
	}
	cases, err := os.ReadFile("../operator/deploy/testdata/alerts.yaml")
	w.Must(err)
	w.Tool("promtool", "check", "rules", w.Write("rules.yaml", rules)).StdoutHas("SUCCESS")
	w.Tool("promtool", "test", "rules", w.Write("cases.yaml", string(cases))).StdoutHas("SUCCESS")
	for _, alert := range regexp.MustCompile(`"alert":("\w+")`).FindAllStringSubmatch(rules, -1) {
		kubetest.Says(t, string(cases), alert[1])
	}

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	w.Must(json.Unmarshal([]byte(panels), &dashboard))
	queries := "groups:\n- name: panels\n  rules:\n"
	for i, panel := range dashboard.Panels {
		queries += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, panel.Targets[0].Expr)
	}
	w.Tool("promtool", "check", "rules", w.Write("panels.yaml", queries)).StdoutHas(fmt.Sprint("SUCCESS: ", len(dashboard.Panels)))
	defined, err := os.ReadFile("../operator/metrics.go")
	w.Must(err)
	for _, metric := range regexp.MustCompile(`kubepkg_\w+`).FindAllString(rules+panels, -1) {
		kubetest.Says(t, string(defined), `"`+metric+`"`)
	}
}

func TestTheOperatorCanStartBeforeTheNetwork(t *testing.T) {
	t.Parallel()
	w := world.Offline(t)
	w.OK("operator", "chart", "-o", "chart.tgz")
	w.Tool("helm", "template", "chart.tgz", "--kube-version", "1.34.0", "--set", "hostNetwork=true,priorityClassName=system-cluster-critical,ports.metrics=9180,strictPermissions=true").
		StdoutHas("hostNetwork: true", `priorityClassName: "system-cluster-critical"`, "node.kubernetes.io/not-ready", "--metrics-bind-address=:9180", "maxSurge: 0", `"limits"`, "--strict-permissions=true")
}
