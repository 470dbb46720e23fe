//go:build unix

package e2e

import (
	"os"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestLinkedAsKubectlPkgItIsAPlugin(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"}, fixture.Package{Name: "shop", Requires: []string{"db"}})
	w.Must(os.Symlink(w.Command().Path, w.Path("kubectl-pkg")))
	w.Env = []string{"PATH=" + w.Dir}
	kubectl := func(args ...string) world.Result {
		cmd := w.Command(args...)
		cmd.Path, cmd.Args = tools.Need(t, "kubectl"), append([]string{"kubectl", "pkg"}, cmd.Args[1:]...)
		return w.Launch(cmd).Wait()
	}
	kubectl("install", "shop", "--yes").Exits(0).StderrHas("shop: ready")
	kubectl("install", "--help").Exits(0).StdoutHas("kubectl pkg install (NAME", "kubectl pkg install cert-manager").Omits("  kubepkg install")
	kubectl("remove", "db").Exits(1).StderrHas("`kubectl pkg remove shop db`")
	kubectl("status").Exits(2).StderrHas("`kubectl pkg status --help`")
	w.ConfigMap("shop").Delete()
	kubectl("drift", "--exit-code").Exits(3).StderrHas("`kubectl pkg drift --fix`")
}
