package operator

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/apply"
	"github.com/kubepkg/kubepkg/internal/install/status"
)

// maxNote is what the Events API takes.
const maxNote = 1000

// record says one thing as an Event and in the log.
func (o *operator) record(about client.Object, eventType, reason, action, message string) {
	level := slog.LevelInfo
	if eventType == corev1.EventTypeWarning {
		level = slog.LevelWarn
	}
	o.Log.Log(context.Background(), level, message, strings.ToLower(reflect.TypeOf(about).Elem().Name()), about.GetName(), "reason", reason)
	o.events.Eventf(about, nil, eventType, reason, action, "%s", strings.ToValidUTF8(message[:min(len(message), maxNote)], ""))
}

func (o *operator) recordWarning(pkg *api.Package, message string) {
	o.record(pkg, corev1.EventTypeWarning, "NeedsAttention", "Plan", message)
}

func (o *operator) recordOutcome(pkg *api.Package, outcome apply.Outcome) {
	change := outcome.Change
	action := strings.ToUpper(string(change.Action[:1])) + string(change.Action[1:])
	o.metrics.count(outcome)
	for _, warning := range outcome.Warnings {
		o.record(pkg, corev1.EventTypeWarning, "NeedsAttention", action, warning)
	}
	switch outcome.Result {
	case status.Applied:
		o.record(pkg, corev1.EventTypeNormal, api.ReasonSucceeded, action, change.Source().Spec.VersionOrUnversioned()+" is ready")
	case status.Restored:
		o.record(pkg, corev1.EventTypeNormal, api.ReasonRolledBack, action, fmt.Sprintf("rolled back to revision %d", change.Restores.Spec.Revision))
	case status.Removed:
		o.record(pkg, corev1.EventTypeNormal, "Removed", action, "its releases are uninstalled")
	case status.RolledBack:
		o.record(pkg, corev1.EventTypeWarning, api.ReasonUpgradeRolledBack, action, outcome.Err.Error())
	case status.Failed:
		o.record(pkg, corev1.EventTypeWarning, api.ReasonUpgradeFailed, action, outcome.Err.Error())
	case status.Refused:
		o.record(pkg, corev1.EventTypeWarning, status.ReasonOf(outcome.Err), action, outcome.Err.Error())
	case status.Interrupted:
		o.Log.Info("interrupted", "package", change.Package, "cause", outcome.Err)
	default:
		o.Log.Debug(string(outcome.Result), "package", change.Package, "cause", outcome.Err)
	}
}
