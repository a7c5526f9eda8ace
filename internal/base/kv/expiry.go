package kv

// Deadline is when a key expires, in milliseconds since the Unix epoch. Zero is never.
type Deadline uint64
