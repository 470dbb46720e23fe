package pkgcmd

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/observe"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// readRecords reads our own objects alone, which takes fewer rights and requests than all of the state.
func readRecords(ctx context.Context, env *app.Env) (*state.State, error) {
	from, err := env.Store()
	if err != nil {
		return nil, err
	}
	observed, err := observe.Records(ctx, from)
	if err != nil {
		_, unreachable := from.Cluster.Version(ctx)
		return nil, cmp.Or(unreachable, err)
	}
	return observed, nil
}

// readWithReleases also reads the packages' releases. For a user who may not, it warns and reports them as unread.
func readWithReleases(ctx context.Context, env *app.Env) (observed *state.State, releasesRead bool, err error) {
	from, err := env.Store()
	if err != nil {
		return nil, false, err
	}
	observed, refusal := observe.Installed(ctx, from)
	if refusal == nil {
		warnOfUnread(env, observed.Installed()...)
		return observed, true, nil
	}
	if !apierrors.IsForbidden(refusal) {
		_, unreachable := from.Cluster.Version(ctx)
		return nil, false, cmp.Or(unreachable, refusal)
	}
	if observed, err = readRecords(ctx, env); err == nil && len(observed.Installed()) > 0 {
		env.Warn(fmt.Sprintf("this is what was last recorded; the releases could not be checked: %v", refusal))
	}
	return observed, false, err
}

func warnOfUnread(env *app.Env, records ...*state.Record) {
	for _, warning := range state.UnreadWarnings(records...) {
		env.Warn(warning)
	}
}

// installed is the whole state of a cluster, and which of its packages needs which.
type installed struct {
	store *store.Store
	state *state.State
	graph *resolve.Solution
}

func readInstalled(ctx context.Context, env *app.Env) (all installed, err error) {
	if all.store, err = env.Store(); err != nil {
		return all, err
	}
	if all.state, err = observe.State(ctx, all.store); err != nil {
		return all, err
	}
	all.graph, err = intent.Graph(all.state)
	return all, err
}

// installedPackage is one package among those that are installed.
type installedPackage struct {
	installed
	record *state.Record
	choice resolve.Choice
}

func findInstalled(ctx context.Context, env *app.Env, name string) (p installedPackage, err error) {
	if p.installed, err = readInstalled(ctx, env); err != nil {
		return p, err
	}
	p.record, err = p.state.Find(name)
	p.choice, _ = p.graph.Choice(name)
	return p, err
}
