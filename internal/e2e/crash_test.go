//go:build unix

package e2e

import (
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func pair(version string) fixture.Package {
	return fixture.Package{Name: "shop", Version: version, RollbackSafe: true, Components: []fixture.Component{workload("first"), workload("second", "first")}}
}

func TestKilled(t *testing.T) {
	w := world.New(t)
	w.Offer(pair("1.0.0"), pair("2.0.0"))
	p := w.Proxy()
	for i, step := range []struct {
		args              []string
		pending, finished string
	}{
		{[]string{"install", "shop@1", "--yes"}, "second", "first"},
		{[]string{"install", "shop@2", "--yes"}, "second", "first"},
		{[]string{"rollback", "shop"}, "first", "second"},
	} {
		killWhen(w, p, func(r proxy.Request) bool {
			return strings.Contains(r.Path, "/deployments") && strings.HasPrefix(w.Releases()[step.pending].Status, "pending")
		}, step.args...)
		w.OK(step.args...)
		if want := (world.Release{Revision: i + 1, Status: "deployed"}); w.Releases()[step.finished] != want || w.Releases()[step.pending].Status != "deployed" {
			t.Errorf("after %v the releases are %v", step.args, w.Releases())
		}
	}
	hasHistory(w, "shop", "1.0.0 Applied", "2.0.0 Superseded", "1.0.0 Superseded")
}

func applyLease(w *world.World) world.Object {
	return w.Object("coordination.k8s.io/v1 Lease", "kubepkg-system/apply.%GROUP%")
}

func TestInterruptFreesTheLockAtOnce(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db", Components: []fixture.Component{stuck("db")}})
	run := w.Start("install", "db", "--yes")
	w.Eventually("the Deployment exists", w.Object("apps/v1 Deployment", "db").Exists)
	run.Signal(os.Interrupt)
	run.Wait().Exits(1).StderrHas("interrupted", "run the same command again")
	applyLease(w).Lacks("spec", "holderIdentity")
	hasHistory(w, "db", "1.0.0 Applying")
}

// holdUp stops the first write that matches until the returned function is called, and returns once it has come.
func holdUp(w *world.World, p *proxy.Proxy, matches string, args ...string) (*world.Process, func()) {
	reached, proceed := make(chan struct{}), make(chan struct{})
	arrive, release := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(proceed) })
	w.T.Cleanup(release)
	p.Inject(func(r proxy.Request) proxy.Fault {
		if r.Writes() && strings.Contains(r.Path, matches) {
			arrive()
			<-proceed
		}
		return proxy.Fault{}
	})
	process := w.Start(args...)
	w.Eventually("the write to "+matches, func() bool {
		select {
		case <-reached:
			return true
		default:
			return false
		}
	})
	return process, release
}

func TestRace(t *testing.T) {
	w := world.New(t)
	w.Offer(pair("1.0.0"), pair("2.0.0"))
	w.OK("install", "shop@1", "--yes")
	direct := w.Kubeconfig
	upgrade, proceed := holdUp(w, w.Proxy(), "/deployments/second", "install", "shop@2", "--yes")
	w.Kubeconfig = direct
	rollback := w.Start("rollback", "shop")
	who, _, _ := strings.Cut(applyLease(w).Field("spec", "holderIdentity"), " #")
	rollback.AwaitStderr("Waiting for " + who)
	if release := w.Releases()["second"]; release.Status != "pending-upgrade" {
		t.Errorf("a live holder's release is %+v", release)
	}
	proceed()
	upgrade.Wait().Exits(0)
	rollback.Wait().Exits(0).StdoutHas("2.0.0 → 1.0.0")
	hasHistory(w, "shop", "1.0.0 Applied", "2.0.0 Superseded", "1.0.0 Superseded")
}

func TestTwoInstallsAtOnceMakeOneRevision(t *testing.T) {
	w := world.New(t)
	w.Offer(pair("1.0.0"))
	a, b := w.Start("install", "shop", "--yes"), w.Start("install", "shop", "--yes")
	if output := a.Wait().Exits(0).Stdout + b.Wait().Exits(0).Stdout; strings.Count(output, "Done:") != 1 || !strings.Contains(output, "Nothing to do") {
		t.Errorf("they said:\n%s", output)
	}
	hasHistory(w, "shop", "1.0.0 Applied")
}

func TestAHolderThatWakesWithoutTheLeaseWritesNothing(t *testing.T) {
	w := world.New(t)
	w.Offer(pair("1.0.0"))
	direct := w.Kubeconfig
	p := w.Proxy()
	sleeper, proceed := holdUp(w, p, "/deployments", "install", "shop", "--yes")
	sleeper.Signal(syscall.SIGSTOP)
	proceed()
	w.Kubeconfig = direct
	// Nobody frees the Lease here: it lapses.
	w.OK("install", "shop", "--yes").StderrHas("Waiting for")
	p.Reset()
	sleeper.Signal(syscall.SIGCONT)
	sleeper.Wait().Exits(1).StderrHas("another writer took over")
	if writes := p.Writes(); len(writes) > 0 {
		t.Errorf("it went on to write %v", writes)
	}
}

func TestALiveOlderOperatorRefusesAllWrites(t *testing.T) {
	w := world.New(t)
	w.Offer(fixture.Package{Name: "db"})
	w.Apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: kubepkg-operator.%GROUP%}, spec: {holderIdentity: old-1, leaseDurationSeconds: 600}}`)
	writesNothing(w, func() { w.Fails("install", "db", "--yes").StderrHas("kubepkg 1.3 or older", "old-1") })
}

func TestAHolderThatWasKilledOnThisMachineIsNotWaitedFor(t *testing.T) {
	w := world.New(t)
	w.Offer(pair("1.0.0"))
	direct := w.Kubeconfig
	victim, proceed := holdUp(w, w.Proxy(), "/deployments", "install", "shop", "--yes")
	victim.Kill()
	proceed()
	w.Kubeconfig = direct
	// Only the knowledge that its holder is dead can free the Lease now.
	applyLease(w).Patch(`{"spec": {"leaseDurationSeconds": 86400}}`)
	w.OK("install", "shop", "--yes").Omits("Waiting for")
	hasHistory(w, "shop", "1.0.0 Applied")
}
