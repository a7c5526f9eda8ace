package store

// maxLead lets a new majority show within a few votes.
const maxLead = 4

// majority follows which number most of the latest votes are for, as Boyer and Moore's vote does.
type majority struct {
	candidate uint64
	lead      int
}

// vote counts one, and reports whether it is for the majority.
func (m *majority) vote(n uint64) bool {
	switch {
	case n == m.candidate:
		m.lead = min(m.lead+1, maxLead)
		return true
	case m.lead > 0:
		m.lead--
	default:
		m.candidate = n
	}
	return false
}
