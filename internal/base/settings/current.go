package settings

import (
	"cmp"
	"sync/atomic"
)

// Current is the cluster's settings as far as a node knows them. It is safe for concurrent use.
type Current struct {
	defaults Settings
	known    atomic.Pointer[Settings]
}

// NewCurrent returns settings that are not known yet.
func NewCurrent(defaults Settings) *Current { return &Current{defaults: defaults} }

// Get returns the settings, or the defaults while they are not known.
func (c *Current) Get() *Settings { return cmp.Or(c.known.Load(), &c.defaults) }

// Known returns nil until Set has been called. A feature that users can turn off must use Known
// rather than Get, so that it does not run on the defaults meanwhile.
func (c *Current) Known() *Settings { return c.known.Load() }

// Set stores the defaults, overridden by the values that users have changed.
func (c *Current) Set(changed map[string]string) { c.known.Store(new(c.With(changed))) }

// With returns the defaults with some values changed.
func (c *Current) With(changed map[string]string) Settings { return c.defaults.With(changed) }
