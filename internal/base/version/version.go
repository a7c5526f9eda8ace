// Package version names the build of shardd that a program holds.
package version

import (
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
)

// Build returns the tag or commit that the go command recorded for shardd, whether
// shardd is the program itself or one of its dependencies.
var Build = sync.OnceValue(func() string {
	type here struct{}
	module := strings.TrimSuffix(reflect.TypeFor[here]().PkgPath(), "/internal/base/version")
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
})
