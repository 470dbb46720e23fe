package intent

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// Approvable returns the version that an approval of a package is for: the one that is named, or with "" the one that waits.
// It refuses an approval that would do nothing.
func Approvable(ctx context.Context, in Input, name, version string) (string, error) {
	record, err := in.State.Find(name)
	if err != nil {
		return "", err
	}
	pkg, pace := record.Package, pacesOf(in.State, in.Now)[name]
	switch {
	case record.Running().OwnChart() != nil:
		return "", hint.With(fmt.Errorf("%s is a chart of your own, which the operator never upgrades", name), "move it with `kubepkg upgrade %s`", name)
	case pace.manual == "" && !attemptOf(record).exhausted():
		return "", hint.With(fmt.Errorf("%s needs no approval, since its upgrade.mode is not Manual", name), "see `kubepkg status %s`, or move it now with `kubepkg upgrade %[1]s`", name)
	case pkg.IsHeld():
		return "", hint.With(fmt.Errorf("%s is held", name), "lift the hold with `kubepkg unhold %s`", name)
	case record.Held() != "":
		return "", hint.With(fmt.Errorf("a %s holds %s", record.Held(), name), "lift the hold with `kubepkg upgrade %s`", name)
	case version == "" && pkg.Status.AvailableVersion == "" && attemptOf(record).exhausted():
		return attemptOf(record).Version, nil
	case version == "" && pkg.Status.AvailableVersion == "":
		return "", hint.With(fmt.Errorf("no upgrade of %s waits for approval", name), "`kubepkg list --outdated` shows the available upgrades")
	case version == "":
		return pkg.Status.AvailableVersion, nil
	}
	if _, err := api.ParseVersion(version); err != nil {
		return "", hint.With(fmt.Errorf("%q is not a version", version), "name one such as %s@1.2.3, or leave it out for the one that waits", name)
	}
	if !pkg.IsDependency() && !resolve.Admits(pkg.Spec.Version, version) {
		return "", hint.With(fmt.Errorf("%s is outside the constraint %s of %s", version, pkg.Spec.Version, name), "go there with `kubepkg install %s@%s`", name, version)
	}
	if version == pkg.Status.AvailableVersion {
		return version, nil
	}
	offer, err := in.Catalog.Versions(ctx, name, pkg.Spec.Repository)
	if err != nil {
		return "", err
	}
	isNewer := func(offered resolve.Candidate) bool {
		named := resolve.Compare(offered, resolve.Candidate{Version: version, Build: offered.Build}) == 0
		return named && offered.Withdrawn == "" && (record.Running() == nil || resolve.Compare(offered, VersionOf(record.Running())) > 0)
	}
	if !slices.ContainsFunc(offer.Candidates, isNewer) {
		return "", hint.With(fmt.Errorf("%s %s is not available, or is not an upgrade", name, version), "`kubepkg list --outdated` shows the upgrades that are available")
	}
	return version, nil
}
