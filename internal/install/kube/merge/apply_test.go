package merge

import (
	"testing"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestARefusalRepeatsNoObject(t *testing.T) {
	for message, want := range map[string]string{
		`Invalid value: "a b": must be a name`:                              `Invalid value: "a b": must be a name`,
		`Invalid value: {"matchLabels":{"a":"b"}}: field is immutable`:      "field is immutable",
		"Forbidden: pod updates may not change fields\n@@ -1 +1 @@\n-a\n+b": "Forbidden: pod updates may not change fields",
	} {
		Is(t, withoutDump(message), want)
	}
}
