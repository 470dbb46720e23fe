package helm

import (
	"context"
	"time"

	helmrelease "helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/backend"
	"github.com/kubepkg/kubepkg/internal/install/release"
)

// brokenHookTimeout is how long the delete hooks of a release that never worked may take.
const brokenHookTimeout = 30 * time.Second

func (h *helm) Uninstall(ctx context.Context, ref release.Ref, keepHistory bool, supervisor backend.Supervisor) error {
	past, err := h.history(ctx, ref)
	if err != nil || past.Newest() == nil {
		return err
	}
	if past.Newest().Status != release.Uninstalled {
		a := h.newAction(past, supervisor)
		if err := a.uninstall(ctx); err != nil {
			return err
		}
		// A single record is deleted atomically, so it need not be marked as uninstalled first.
		if keepHistory || len(past.History) > 1 || len(past.parts) > 0 {
			if err := a.supersede(ctx); err != nil {
				return err
			}
			if err := h.setStatus(ctx, a.record, helmrelease.StatusUninstalled, "Uninstallation complete"); err != nil {
				return err
			}
		}
	}
	if keepHistory {
		return nil
	}
	return h.deleteRecords(ctx, past, past.History)
}

// The descriptions of a revision that is being uninstalled.
const (
	deletingWorking = "Deletion under way"
	deletingBroken  = "Deletion of a failed revision under way"
)

func (a *action) uninstall(ctx context.Context) error {
	if err := a.loadEarlier(ctx, a.past.InEffect()); err != nil {
		return err
	}
	a.record = a.earlier[len(a.earlier)-1]
	info := a.record.Info
	broken := !a.past.upgrades() && info.Description != deletingWorking
	if info.Status != helmrelease.StatusUninstalling {
		if err := a.runDeleteHooks(ctx, helmrelease.HookPreDelete, broken); err != nil {
			return err
		}
		description := deletingWorking
		if broken {
			description = deletingBroken
		}
		info.Deleted = helmtime.Now()
		if err := a.setStatus(ctx, a.record, helmrelease.StatusUninstalling, description); err != nil {
			return err
		}
	}
	deleted, err := a.remove(ctx, a.previous)
	if err != nil {
		return err
	}
	if a.supervisor.Policy().Wait != api.WaitNever {
		if err := a.supervisor.AwaitGone(ctx, deleted); err != nil {
			return err
		}
	}
	return a.runDeleteHooks(ctx, helmrelease.HookPostDelete, broken)
}

// runDeleteHooks ignores the failures of the hooks of a release that never worked. Otherwise it could never be removed.
func (a *action) runDeleteHooks(ctx context.Context, event helmrelease.HookEvent, broken bool) error {
	if !broken {
		return a.runHooks(ctx, event)
	}
	hookCtx, cancel := context.WithTimeout(ctx, shareOf(ctx, brokenHookTimeout))
	defer cancel()
	_ = a.runHooks(hookCtx, event)
	return context.Cause(ctx)
}
