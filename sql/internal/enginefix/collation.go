package enginefix

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/supported"
)

// collationOf returns the collation of text, unless that compares bytes as they are.
func collationOf(t sql.Type) (sql.CollationID, bool) {
	if !types.IsTextOnly(t) {
		return 0, false
	}
	c := t.(sql.StringType).Collation()
	return c, c != sql.Collation_Default && c.Sorter() != nil
}

// collate returns texts that are to be compared as their weights, or nil if there is no
// need. For IN, <=> and DISTINCT the engine ignores collations.
func collate(ctx *sql.Context, texts []sql.Expression) []sql.Expression {
	at := slices.IndexFunc(texts, func(e sql.Expression) bool { _, ok := collationOf(e.Type(ctx)); return ok })
	if at < 0 {
		return nil
	}
	collation, strength := sql.GetCoercibility(ctx, texts[at])
	for _, e := range texts {
		if t := e.Type(ctx); t != types.Null && !types.IsTextOnly(t) {
			return nil
		}
		if c, s := sql.GetCoercibility(ctx, e); s < strength {
			collation, strength = c, s
		}
	}
	weigh := collation.Sorter()
	if weigh == nil {
		return nil
	}
	weights := make([]sql.Expression, len(texts))
	for i, e := range texts {
		weights[i] = mapTo(types.LongText, e, func(v any) (any, error) { return weightsOf(v, weigh), nil })
	}
	return weights
}

// weightsOf spells a text's weights in ASCII, since the engine insists on valid text.
func weightsOf(v any, weigh sql.CollationSorter) any {
	text, ok := v.(string)
	if !ok {
		return v
	}
	var weights []byte
	for _, r := range text {
		for w := uint32(weigh(r)); w != 0; w >>= 6 {
			weights = append(weights, 64|byte(w&63))
		}
		weights = append(weights, ' ')
	}
	return string(weights)
}

// collateEach is collate for values that are not compared with each other.
func collateEach(ctx *sql.Context, values []sql.Expression) (mended []sql.Expression) {
	for i, e := range values {
		if _, all := e.(*expression.Star); all {
			return nil
		}
		if weights := collate(ctx, []sql.Expression{e}); weights != nil {
			if mended == nil {
				mended = slices.Clone(values)
			}
			mended[i] = weights[0]
		}
	}
	return mended
}

func collateDistinct(ctx *sql.Context, n *plan.Distinct) sql.Node {
	if len(n.Expressions()) > 0 {
		return nil
	}
	schema := n.Schema(ctx)
	columns := make([]sql.Expression, len(schema))
	for i, c := range schema {
		columns[i] = &fromEnd{expression.NewGetField(i, c.Type, c.Name, c.Nullable), len(schema)}
	}
	if columns = collateEach(ctx, columns); columns == nil {
		return nil
	}
	return plan.NewDistinct(n.Child, columns...)
}

// collateSetOp is collateDistinct for UNION. It refuses INTERSECT and EXCEPT that need it.
func collateSetOp(ctx *sql.Context, n *plan.SetOp) (sql.Node, error) {
	if n.SetOpType == plan.UnionType && !n.Distinct {
		return nil, nil
	}
	distinct := collateDistinct(ctx, plan.NewDistinct(plan.NewSetOp(plan.UnionType, n.Left(), n.Right(), false, nil, nil, nil)))
	if distinct == nil {
		return nil, nil
	} else if n.SetOpType != plan.UnionType {
		return nil, supported.Refusal("INTERSECT or EXCEPT on text with a collation other than " + sql.Collation_Default.Name())
	}
	return plan.NewSetOp(plan.UnionType, distinct, plan.NewEmptyTableWithSchema(n.Schema(ctx)), false, n.Limit, n.Offset, n.SortConditions), nil
}

// fromEnd is a column of a row that may begin with those of an outer query.
type fromEnd struct {
	*expression.GetField
	width int
}

func (f *fromEnd) Eval(ctx *sql.Context, row sql.Row) (any, error) {
	return f.GetField.Eval(ctx, row[max(0, len(row)-f.width):])
}
