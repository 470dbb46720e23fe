//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// isBesideTheWork reports whether a write is one that the operator makes on its own schedule.
func isBesideTheWork(r proxy.Request) bool {
	return strings.Contains(r.Path, "/events") || strings.Contains(r.Path, "/repositories/")
}

// awaitAnswers waits until the operator has answered every request, and has finished every removal.
func awaitAnswers(w *world.World) {
	w.T.Helper()
	w.Eventually("the operator to answer every request", func() bool {
		packages, err := w.Store.Packages(w.T.Context())
		w.Must(err)
		for _, pkg := range packages {
			if pkg.OpenRequest() != nil || pkg.DeletionTimestamp != nil {
				return false
			}
		}
		sources, err := w.Store.Sources(w.T.Context())
		w.Must(err)
		return !slices.ContainsFunc(sources, func(source api.PackageSource) bool { return len(source.Status.Conditions) == 0 })
	})
}

// generationOf grows when a Package is changed or deleted. It is 0 for one that does not exist.
func generationOf(w *world.World, name string) int64 {
	packages, err := w.Store.Packages(w.T.Context())
	if err != nil {
		w.T.Error(err)
	}
	if i := slices.IndexFunc(packages, func(pkg api.Package) bool { return pkg.Name == name }); i >= 0 {
		return packages[i].Generation
	}
	return 0
}

// The CLI that handed the work over dies too, so that the next operator has only the cluster to go by.
func TestACrashAtAnyWriteOfTheOperatorIsFinishedByTheNextOne(t *testing.T) {
	for _, s := range operations {
		t.Run(s.name, func(t *testing.T) {
			w := world.New(t)
			w.Offer(sweptPackages()...)
			direct := w.Kubeconfig
			p := w.Proxy()
			proxied := w.Kubeconfig
			lead := func() *world.Process {
				w.Kubeconfig = proxied
				defer func() { w.Kubeconfig = direct }()
				return runOperator(w, "--retry-backoff", "1h", "--retry-backoff-max", "1h")
			}
			operator := lead()
			s.stage(w)
			p.Reset()
			w.Run(s.args...).Exits(s.status).StderrHas("The operator applies the plan")
			awaitAnswers(w)
			want, writes := endState(w), len(slices.DeleteFunc(p.Writes(), isBesideTheWork))

			s.sweep(w, want, writes, 2, func(decide func(proxy.Request) bool, landed bool) bool {
				var cli *world.Process
				staged := generationOf(w, "shop")
				trap := w.SetTrap(p, func(r proxy.Request) bool {
					// The operator may still be finishing what was staged, before it has been handed anything.
					if isBesideTheWork(r) || generationOf(w, "shop") == staged || !decide(r) {
						return false
					}
					cli.Kill()
					return true
				}, landed, func() *world.Process {
					cli = w.Start(s.args...)
					return operator
				})
				stopped := trap.Await(cli)
				if stopped {
					cli.FreeLeases()
					operator = lead()
				}
				awaitAnswers(w)
				return stopped
			})
		})
	}
}
