package helmchart

import (
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// dropNulled removes each default that was overridden with null. Helm leaves the null in place
// where a parent chart set the default for its subchart.
func dropNulled(c *chart.Chart, supplied, final map[string]any) error {
	if len(c.Dependencies()) == 0 {
		return nil
	}
	defaults, err := chartutil.MergeValues(c, nil)
	if err == nil {
		dropNulls(supplied, defaults, final)
	}
	return err
}

func dropNulls(supplied, defaults, final map[string]any) {
	for key, value := range supplied {
		if value == nil && defaults[key] != nil && final[key] == nil {
			delete(final, key)
		}
		if inner, isMap := value.(map[string]any); isMap {
			innerDefaults, _ := defaults[key].(map[string]any)
			innerFinal, _ := final[key].(map[string]any)
			dropNulls(inner, innerDefaults, innerFinal)
		}
	}
}
