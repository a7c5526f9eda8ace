package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// Tally counts what became of statements on shardsql.
type Tally struct {
	Statements int
	// Refused got error 1235, and Failed another error.
	Refused, Failed int
	// Common have no rare construct.
	Common, CommonRefused int
	// MySQLFaults is the statements that MySQL broke down on, or answered both as shardsql did and otherwise.
	MySQLFaults int
	// Reasons counts the messages with which common statements were refused.
	Reasons map[string]int
}

func (t *Tally) count(s script.Statement, got answer) {
	common := !s.SQL.IsRare()
	t.Statements++
	if common {
		t.Common++
	}
	if !got.refused() {
		if got.err != nil {
			t.Failed++
		}
		return
	}
	t.Refused++
	if common {
		t.CommonRefused++
		if t.Reasons == nil {
			t.Reasons = map[string]int{}
		}
		t.Reasons[got.err.Message]++
	}
}

// RefusedShare is the share of common statements that were refused.
func (t *Tally) RefusedShare() float64 { return float64(t.CommonRefused) / float64(max(1, t.Common)) }

func (t *Tally) String() string {
	const listed = 10
	var b strings.Builder
	fmt.Fprintf(&b, "%d statements, %d refused, %d with another error; %d of %d common ones refused (%.2f%%); MySQL at fault in %d",
		t.Statements, t.Refused, t.Failed, t.CommonRefused, t.Common, 100*t.RefusedShare(), t.MySQLFaults)
	reasons := slices.SortedFunc(maps.Keys(t.Reasons), func(a, b string) int {
		return cmp.Or(t.Reasons[b]-t.Reasons[a], strings.Compare(a, b))
	})
	for _, reason := range reasons[:min(listed, len(reasons))] {
		fmt.Fprintf(&b, "\n%7d %.200s", t.Reasons[reason], reason)
	}
	return b.String()
}
