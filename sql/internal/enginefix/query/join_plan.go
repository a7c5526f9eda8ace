package query

import (
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/value"
)

// Lookups are batched by the rows that ask for them. Batches grow, as a limit may need few.
const (
	batchGrowth = 4
	maxBatch    = 256
)

// joinPlan joins the members of a joinGroup in a chosen order.
type joinPlan struct {
	// preconditions is the conditions that need none of the members.
	preconditions []*expr
	steps         []*joinStep
	// ordered is set if the rows come in the order of the goal.
	ordered    bool
	firstBatch int
	rows, cost float64
}

// joinStep joins one member to the rows of the steps before it.
type joinStep struct {
	// One of reader and outer is set.
	reader *reader
	outer  *joinPlan
	// nulled is the tables of outer, whose rows are NULL if it finds none.
	nulled sourceList
	// earlier is the tables of the steps before it.
	earlier sourceList
	// filters is the conditions that are tried once it has a row.
	filters []*expr
}

// readers yields those of all steps, and of the outer joins among them.
func (p *joinPlan) readers(yield func(*reader) bool) {
	for _, s := range p.steps {
		if s.reader != nil {
			if !yield(s.reader) {
				return
			}
			continue
		}
		for r := range s.outer.readers {
			if !yield(r) {
				return
			}
		}
	}
}

// run makes each combination of rows that passes the conditions current in turn. It
// returns false if it was stopped, by yield or by an error.
func (p *joinPlan) run(env *value.Env, yield func() bool) bool {
	if !allHold(env, p.preconditions) {
		return env.Err() == nil
	}
	return p.runFirst(env, len(p.steps), yield)
}

// runFirst is run for the first steps.
func (p *joinPlan) runFirst(env *value.Env, steps int, yield func() bool) bool {
	if steps == 0 {
		return env.Err() == nil && yield()
	}
	last := p.steps[steps-1]
	r := last.firstReader()
	if steps == 1 || r == nil || !r.batches() {
		return p.runFirst(env, steps-1, func() bool { return last.run(env, yield) })
	}
	batch := lookupBatch{env: env, step: last, reader: r, size: p.firstBatch, yield: yield}
	return p.runFirst(env, steps-1, batch.add) && batch.flush()
}

// firstReader returns the reader that the step begins with, or nil.
func (s *joinStep) firstReader() *reader {
	if s.outer != nil && len(s.outer.steps) > 0 {
		return s.outer.steps[0].firstReader()
	}
	return s.reader
}

// run joins the step to the current rows of the earlier ones.
func (s *joinStep) run(env *value.Env, yield func() bool) bool {
	found := false
	next := func() bool {
		found = true
		return !stopped(env) && (!allHold(env, s.filters) || yield())
	}
	if s.reader != nil {
		return s.reader.each(env, next)
	}
	if !s.outer.run(env, next) {
		return false
	}
	if found {
		return true
	}
	s.nulled.clear()
	return next()
}

func allHold(env *value.Env, conditions []*expr) bool {
	for _, c := range conditions {
		if !c.holds(env) {
			return false
		}
	}
	return true
}

// lookupBatch holds back rows of the earlier steps, so that their lookups share round trips.
// The rows keep their order, and the last one is current again after a flush, as those steps expect.
type lookupBatch struct {
	env    *value.Env
	step   *joinStep
	reader *reader
	size   int
	yield  func() bool

	waiting []waitingRow
	// cursors counts those of the waiting rows.
	cursors int
}

type waitingRow struct {
	earlier []sourceRow
	cursors []*rows.Cursor
}

// add takes the current rows of the earlier steps.
func (b *lookupBatch) add() bool {
	if len(b.waiting) == 0 && b.reader.hashed(b.env) {
		return b.step.run(b.env, b.yield)
	}
	cursors := b.reader.source.table.open(b.env, b.reader.lookup)
	b.waiting = append(b.waiting, waitingRow{b.step.earlier.save(), cursors})
	b.cursors += max(len(cursors), 1)
	return b.cursors < b.size || b.flush()
}

func (b *lookupBatch) flush() bool {
	var all []*rows.Cursor
	for _, w := range b.waiting {
		all = append(all, w.cursors...)
	}
	b.env.Fail(rows.Prefetch(b.env.Context(), all[:min(len(all), maxBatch)]))
	waiting := b.waiting
	b.waiting, b.cursors, b.size = nil, 0, min(b.size*batchGrowth, maxBatch)
	for _, w := range waiting {
		b.step.earlier.restore(w.earlier)
		b.reader.opened = &w.cursors
		going := b.step.run(b.env, b.yield)
		b.reader.opened = nil
		if !going {
			return false
		}
	}
	return b.env.Err() == nil
}
