package settings

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"sync/atomic"
)

// Current is the cluster's settings as far as a node knows them. It is safe for concurrent use.
type Current struct {
	defaults Settings
	known    atomic.Pointer[instructed]
}

// instructed is the result of one Set.
type instructed struct {
	Settings
	digest uint32
}

// Digest returns a checksum of the values that users have changed. It is never zero.
func Digest(changed map[string]string) uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%q", changed)) | 1 // maps are printed in order
}

// NewCurrent returns settings that are not known yet.
func NewCurrent(defaults Settings) *Current { return &Current{defaults: defaults} }

// Get returns the settings, or the defaults while they are not known.
func (c *Current) Get() *Settings { return cmp.Or(c.Known(), &c.defaults) }

// Known returns nil until Set has been called. A feature that users can turn off must use Known
// rather than Get, so that it does not run on the defaults meanwhile.
func (c *Current) Known() *Settings {
	if known := c.known.Load(); known != nil {
		return &known.Settings
	}
	return nil
}

// Digest returns the Digest of what was last Set, or zero.
func (c *Current) Digest() uint32 {
	if known := c.known.Load(); known != nil {
		return known.digest
	}
	return 0
}

// Set stores the defaults, overridden by the values that users have changed.
func (c *Current) Set(changed map[string]string) {
	c.known.Store(&instructed{Settings: c.With(changed), digest: Digest(changed)})
}

// With returns the defaults with some values changed.
func (c *Current) With(changed map[string]string) Settings { return c.defaults.With(changed) }
