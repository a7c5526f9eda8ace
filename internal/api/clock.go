package api

import "github.com/shardd/shardd/internal/base/kv"

// Methods that read clocks, which decide nothing but when keys expire.
var (
	// ReadClock returns a node's time, in nanoseconds since the Unix epoch.
	ReadClock = newMethod[None, int64](140, OpInfo{Name: "ReadClock", Scope: ScopeNode, NodeOnly: true})
	// RangeTime returns the time by which a range expires its keys.
	RangeTime = newMethod[None, kv.Now](141, OpInfo{Name: "RangeTime", Scope: ScopeUserRange})
)
