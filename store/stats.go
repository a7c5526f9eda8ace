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

// Stats must not be called after Close.
func (p *Pebble) Stats() Stats {
	p.reopening.RLock()
	defer p.reopening.RUnlock()
	if p.reopenErr != nil {
		return Stats{}
	}
	m := p.db.Metrics()
	return Stats{
		DiskBytes: m.DiskSpaceUsage(), CompactionDebtBytes: m.Compact.EstimatedDebt, Sublevels: int(m.Levels[0].Sublevels),
		CacheHits: m.BlockCache.Hits, CacheMisses: m.BlockCache.Misses,
	}
}
