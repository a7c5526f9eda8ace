package store

// Stats is the engine's figures at one moment. Counts are since it was opened.
type Stats struct {
	DiskBytes uint64
	// CompactionDebtBytes estimates what compactions have yet to rewrite.
	CompactionDebtBytes uint64
	// Sublevels is the depth of level 0. If it keeps growing, writes will stall.
	Sublevels              int
	CacheHits, CacheMisses int64
}
