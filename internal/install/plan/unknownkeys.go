package plan

import (
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// warnOfUnknownKeys looks only at the Package's own values, since a warning must not quote a Secret. current may be nil.
func warnOfUnknownKeys(change *Change, step *Step, current *release.Release) {
	supplied, err := values.Inline(step.override)
	if err != nil || len(supplied) == 0 || step.Chart == nil {
		return
	}
	var earlier map[string]any
	if current != nil {
		earlier = current.Defaults
	}
	prefix := ""
	if change.Label(step.Name()) != change.Package {
		prefix = step.Name() + ":"
	}
	for _, key := range step.Chart.UnknownKeys(supplied, earlier) {
		text := fmt.Sprintf("its chart has no value %s%s, so setting it has no effect", prefix, key.Path)
		if key.Dropped {
			text = fmt.Sprintf("you have set %s%s, which version %s of its chart no longer has", prefix, key.Path, step.Chart.Version())
		}
		if len(key.Similar) > 0 {
			text += "; did you mean " + strings.Join(key.Similar, " or ") + "?"
		}
		change.Warnf("%s", text)
	}
}
