// Package version says which kubepkg this is.
package version

import "runtime/debug"

// release is set by the linker, from make's VERSION.
var release string

// development is the version of a build that nothing identifies.
const development = "devel"

// String is the version that the build was given, or else the one that Go recorded.
func String() string {
	if release != "" {
		return release
	}
	info, _ := debug.ReadBuildInfo()
	return Recorded(info)
}

// Recorded is the tag or the commit that a program was built from, with +dirty if files had changed.
func Recorded(info *debug.BuildInfo) string {
	if info == nil || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return development
	}
	return info.Main.Version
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
