package differential

import (
	"strings"
	"testing"

	"github.com/dolthub/vitess/go/sqltypes"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// doubles returns an answer whose rows are separated by spaces, and their values by commas.
func doubles(rows string) answer {
	result := &sqltypes.Result{}
	for line := range strings.FieldsSeq(rows) {
		var values []sqltypes.Value
		for text := range strings.SplitSeq(line, ",") {
			values = append(values, sqltypes.MakeTrusted(sqltypes.Float64, []byte(text)))
		}
		result.Rows = append(result.Rows, values)
	}
	return answer{Result: result}
}

func TestApproximateRowsAgreeOnlyIfEachHasItsOwnEqual(t *testing.T) {
	for name, c := range map[string]struct {
		a, b          string
		ordered, same bool
	}{
		"a chain of near values, in another order": {a: "1073741822.5 1073741824 1073741823", b: "1073741823 1073741822.5 1073741824", same: true},
		"near values that sort the rows unalike":   {a: "1,5 1.0000000001,7", b: "1.0000000001,5 1,7", same: true},
		"a first choice that must be given up":     {a: "1,1 1.0000000001,0.9999999992", b: "1,1 1.0000000001,1.0000000008", same: true},
		"two rows that have the same one equal":    {a: "1 1 2", b: "1 2 2"},
		"a row too many":                           {a: "1", b: "1 1"},
		"a difference in the ninth digit":          {a: "1 2", b: "2 1.00000001"},
		"values that have changed rows":            {a: "1,5 2,7", b: "1,7 2,5"},
		"an order that the query determines":       {a: "1 2", b: "2 1", ordered: true},
	} {
		query := script.Statement{Approximate: true, Ordered: c.ordered}
		require.Equal(t, c.same, sameRows(query, doubles(c.a), doubles(c.b)), name)
	}
}
