package bundlecmd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// readRunning reads what a cluster runs from a lock of either kind. environment chooses among those of a platform's lock.
func readRunning(path, environment string) (running []resolve.Installed, err error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, hint.With(err, "inside the air gap, `kubepkg list --write-lock FILE` writes what the cluster runs")
	}
	add := func(name, version string, build int32, variant, digest string) {
		running = append(running, resolve.Installed{Candidate: resolve.Candidate{Name: name, Version: version, Build: build, Digest: digest}, Variant: variant})
	}
	if !file.IsLock(data) {
		lock, err := app.ReadChecked[intent.Lock](path)
		if err != nil {
			return nil, err
		}
		for _, locked := range lock.Packages {
			add(locked.Name, locked.Version, locked.Build, locked.Variant, locked.Digest)
		}
		return running, nil
	}
	lock, err := file.ParseLock(path, data)
	if err != nil {
		return nil, err
	}
	environments := slices.Sorted(maps.Keys(lock.Environments))
	if environment == "" && len(environments) == 1 {
		environment = environments[0]
	}
	pins, found := lock.Environments[environment]
	if !found {
		return nil, hint.With(fmt.Errorf("%s has the environments %s, and none of them is chosen", path, strings.Join(environments, ", ")),
			"bundle the platform with --env, or write the cluster's own lock with `kubepkg list --write-lock FILE`")
	}
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		pin := pins[name]
		add(name, pin.Version, pin.Build, pin.Variant, pin.Digest)
	}
	return running, nil
}
