// Package version says which kubepkg this is.
package version

import "runtime/debug"

// release is set by the linker for the archives and the image.
var release string

// Development is the version of a build that nothing identifies.
const Development = "devel"

// String is the release or else the module version that Go recorded, which names the commit and says if the tree was dirty.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return Development
}

// Of is the version of a module that was linked in, or "".
func Of(module string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range info.Deps {
			if dependency.Path == module {
				return dependency.Version
			}
		}
	}
	return ""
}
