package health

import (
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
)

func TestCheckForFlux(t *testing.T) {
	for source, want := range map[string]string{
		"has(status.phase) && status.phase == 'Up'":       "",
		"spec.replicas > 0":                               "",
		"status.?phase.orValue('') == 'Up'":               "",
		"status.phase == 'Up'":                            "warning",
		"status.conditions.all(c, c.status == 'True')":    "warning",
		"self.status.phase == 'Up'":                       "refusal",
		"has(status.ids) && status.ids.distinct() == [1]": "refusal",
	} {
		warnings, err := CheckForFlux(&api.Install{HealthCheckExprs: []api.HealthCheckExpr{{Kind: "Widget", Current: source}}})
		got := ""
		if err != nil {
			got = "refusal"
		} else if len(warnings) > 0 {
			got = "warning"
		}
		if got != want {
			t.Errorf("%s: got %q, %v, want %q", source, warnings, err, want)
		}
	}
}
