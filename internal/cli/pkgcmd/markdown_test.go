package pkgcmd

import (
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/plan/diff"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestTextStaysInItsCode(t *testing.T) {
	for text, want := range map[string]string{"web": "`web`", "a`b": "`` a`b ``", "``\n\n# @all <b>": "``` `` # @all <b> ```"} {
		Is(t, code(text), want)
	}
}

func TestACommentHasRoomForWhatIsDeleted(t *testing.T) {
	change := changeView{Package: "web", Action: plan.Install, Diff: []diff.Object{
		{Object: "CustomResourceDefinition large", Action: diff.Create, Diff: strings.Repeat("+x\n", maxComment)},
		{Object: "ConfigMap web/old", Action: diff.Delete, Diff: "-a: |\n-  `````\n"},
	}}
	var out strings.Builder
	writeDiffs(&out, []changeView{change})
	Is(t, out.String(), "\n<details><summary><code>web</code>: 2 objects</summary>\n\n``````diff\n# delete ConfigMap web/old\n-a: |\n-  `````\n``````\n\n</details>\n"+
		"\nThere is no room for 1 more object. `kubepkg diff` shows all.\n")
}
