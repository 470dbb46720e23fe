package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

// restoreOwn recreates deleted settings and CRDs. Their deletion is never treated as a request.
// If it restores the settings, it returns a *state.StaleError, so that the pass begins again.
func (l *Loop) restoreOwn(ctx context.Context, observed *state.State) error {
	stays := func(record *state.Record) bool { return !record.Terminating() }
	if observed.Schema == state.SchemaMissing && slices.ContainsFunc(observed.Installed(), stays) {
		l.options.OnRestore("kubepkg's own CRDs")
		if err := l.store.EnsureCRDsFrom(ctx, observed.Schema); err != nil {
			return err
		}
	}
	if observed.SettingsStored {
		l.settings = new(observed.Settings)
		return nil
	}
	if l.settings == nil && observed.LostSettings == "" {
		return nil
	}
	l.options.OnRestore("the settings")
	if err := l.store.SaveSettings(ctx, *cmp.Or(l.settings, &observed.Settings)); err != nil {
		return err
	}
	return &state.StaleError{Changed: []string{"the settings were restored"}}
}

// checkRepositoriesStay returns an error if a package would pass to another repository while their CRD is being
// deleted. Repositories then go one by one, and a lower one shows through for a moment.
func (l *Loop) checkRepositoriesStay(ctx context.Context, intents []intent.Intent) error {
	passesOn := func(next intent.Intent) bool {
		was := next.Record.Source
		return next.Op == intent.Apply && was != nil && was.Labels[api.LabelRepository] != next.Target.Source.Labels[api.LabelRepository]
	}
	if !slices.ContainsFunc(intents, passesOn) {
		return nil
	}
	going, err := l.store.KindIsGoing(ctx, store.Repositories)
	if going {
		return errors.New("the CRD of Repositories is being deleted")
	}
	return err
}
