package script

import (
	"iter"
	"slices"
)

// Shrink returns a part of s that still fails, and from which no one thing can be removed.
// The last statement always stays, since it is the one that fails.
func Shrink(s Script, fails func(Script) bool) Script {
	// Changes of a last statement that only reads are the cheapest to try, so they go first.
	passes := []func(Script) iter.Seq[Script]{withoutQueries, smallerLast, withoutStatements, withoutLabels, smallerEarlier}
	for shrunk := true; shrunk; {
		shrunk = false
		for _, pass := range passes {
			before := len(s.String())
			s = exhaust(s, pass, fails)
			shrunk = shrunk || len(s.String()) < before
		}
	}
	return s
}

// exhaust applies one pass. After a success it goes on at the same position among the new
// script's candidates, because those before that position have mostly been tried.
func exhaust(s Script, pass func(Script) iter.Seq[Script], fails func(Script) bool) Script {
	for tried, shrunk := 0, true; shrunk; {
		shrunk = false
		position := 0
		for candidate := range pass(s) {
			position++
			if position <= tried {
				continue
			}
			if len(candidate.String()) < len(s.String()) && fails(candidate) {
				s, shrunk = candidate, true
				break
			}
			tried++
		}
	}
	return s
}

// WithoutQueries returns the last statement, and those before it that change something.
func (s Script) WithoutQueries() Script {
	last := len(s) - 1
	return append(slices.DeleteFunc(slices.Clone(s[:last]), func(statement Statement) bool { return statement.Query }), s[last])
}

func withoutQueries(s Script) iter.Seq[Script] { return slices.Values([]Script{s.WithoutQueries()}) }

func withoutStatements(s Script) iter.Seq[Script] {
	return func(yield func(Script) bool) {
		last := len(s) - 1
		for size := (last + 1) / 2; size > 0; size /= 2 {
			for to := last; to >= size; to -= size {
				if !yield(slices.Concat(s[:to-size], s[to:])) {
					return
				}
			}
		}
	}
}

// withoutLabels first tries to remove many labels together, as most are not needed.
func withoutLabels(s Script) iter.Seq[Script] {
	var labels []string
	for _, statement := range s {
		statement.SQL.walk(func(f Fragment) {
			if f.label != "" && !slices.Contains(labels, f.label) {
				labels = append(labels, f.label)
			}
		})
	}
	return func(yield func(Script) bool) {
		for size := (len(labels) + 1) / 2; size > 0; size /= 2 {
			for group := range slices.Chunk(labels, size) {
				smaller := slices.Clone(s)
				for i := range smaller {
					for _, label := range group {
						smaller[i].SQL = smaller[i].SQL.without(label)
					}
				}
				if !yield(smaller) {
					return
				}
			}
		}
	}
}

func smallerLast(s Script) iter.Seq[Script]    { return smallerAmong(s, len(s)-1, len(s)) }
func smallerEarlier(s Script) iter.Seq[Script] { return smallerAmong(s, 0, len(s)-1) }

func smallerAmong(s Script, from, to int) iter.Seq[Script] {
	return func(yield func(Script) bool) {
		for i := from; i < to; i++ {
			for sql := range s[i].SQL.reductions() {
				smaller := slices.Clone(s)
				smaller[i].SQL = sql
				if !yield(smaller) {
					return
				}
			}
		}
	}
}
