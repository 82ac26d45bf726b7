// Package version tells which build of Candor this is. It is internal to Candor.
package version

import "runtime/debug"

// release is set by scripts/dist.
var release string

// String is the release, or else the module version that Go recorded at build time.
func String() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
