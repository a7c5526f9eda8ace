package query

import (
	"math"
	"sort"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// frame is which rows of its partition a row's function is computed from.
type frame struct {
	byRows     bool
	start, end frameBound
	// key is that of ORDER BY, if a bound is a RANGE with an offset.
	key *sortKey
}

type frameBound struct {
	kind ast.BoundType
	// rows is the offset of ROWS, which is negative for PRECEDING.
	rows int
	// edge, for RANGE with an offset, moves a key that is not NULL by that offset.
	edge func(env *value.Env, key value.Value) value.Value
}

// reach is a row's key, and where a RANGE's offsets take it. They are of one kind.
type reach struct{ key, start, end value.Value }

// bindFrame binds a frame, whose end the parser has checked not to be of an earlier kind than its start.
func bindFrame(s scope, clause *ast.Frame, order []sortKey) (f frame, err error) {
	if clause == nil {
		return frame{start: frameBound{kind: ast.UnboundedPreceding}, end: frameBound{kind: ast.CurrentRow}}, nil
	}
	start, end := clause.Extent.Start, clause.Extent.End
	if end == nil {
		end = &ast.FrameBound{Type: ast.CurrentRow}
	}
	f.byRows = clause.Unit == ast.RowsUnit
	if !f.byRows && (start.Expr != nil || end.Expr != nil) {
		if len(order) != 1 || !order[0].typ.Kind.Numeric() && !order[0].typ.Kind.Temporal() {
			return f, sqlerr.RangeOrder.New()
		}
		f.key = &order[0]
	}
	if f.start, err = bindFrameBound(s, f, start); err != nil {
		return f, err
	}
	f.end, err = bindFrameBound(s, f, end)
	return f, err
}

func bindFrameBound(s scope, f frame, written *ast.FrameBound) (frameBound, error) {
	bound := frameBound{kind: written.Type}
	offset := tree.WithoutFractionMarker(written.Expr)
	if offset == nil {
		return bound, nil
	}
	_, interval := offset.(*ast.IntervalExpr)
	var err error
	switch preceding := written.Type == ast.ExprPreceding; {
	case f.byRows && interval:
		err = sqlerr.RowsInterval.New()
	case f.byRows:
		bound.rows, err = rowOffset(offset, preceding)
	case f.key.typ.Kind.Temporal() && !interval:
		err = sqlerr.RangeTemporal.New()
	case f.key.typ.Kind.Numeric() && interval:
		err = sqlerr.RangeNumeric.New()
	case interval:
		bound.edge, err = intervalEdge(s, f.key.expr, offset, preceding != f.key.descending)
	default:
		bound.edge, err = numberEdge(s, offset, preceding != f.key.descending)
	}
	return bound, err
}

func rowOffset(tree ast.Expr, preceding bool) (int, error) {
	count, err := countOf(tree)
	if err != nil {
		return 0, sqlerr.FrameIllegal.New()
	}
	rows := int(min(count, math.MaxInt32))
	if preceding {
		return -rows, nil
	}
	return rows, nil
}

func intervalEdge(s scope, key *expr, interval ast.Expr, subtract bool) (func(*value.Env, value.Value) value.Value, error) {
	if !key.typ.Kind.Dated() {
		return nil, supported.Refusal("RANGE with an offset over a TIME")
	}
	sum := &ast.BinaryExpr{Operator: ast.PlusStr, Left: key.tree(), Right: interval}
	if subtract {
		sum.Operator = ast.MinusStr
	}
	moved, err := bindExpr(s, sum)
	if err != nil {
		return nil, err
	}
	return func(env *value.Env, _ value.Value) value.Value {
		v := moved.eval(env)
		if v.IsNull() {
			return env.Fail(supported.Refusal("a RANGE that reaches past the limits of dates"))
		}
		return v
	}, nil
}

// numberEdge computes in decimals or doubles, so that an integer cannot overflow.
func numberEdge(s scope, tree ast.Expr, subtract bool) (func(*value.Env, value.Value) value.Value, error) {
	bound, err := bindExpr(s, tree)
	if err != nil {
		return nil, err
	}
	offset := bound.eval(s.env)
	if len(bound.uses) > 0 || !offset.Kind().Numeric() || s.env.Float(offset) < 0 {
		return nil, sqlerr.FrameIllegal.New()
	}
	exact, approximate := value.Add, s.env.Float(offset)
	if subtract {
		exact, approximate = value.Sub, -approximate
	}
	return func(env *value.Env, key value.Value) value.Value {
		if key.Kind() == value.KindDouble {
			return value.Double(env.Float(key) + approximate)
		}
		moved := exact(env.Decimal(key), env.Decimal(offset))
		if moved == nil {
			return env.Fail(sqlerr.ResultOutOfRange.New("DECIMAL", "a window's frame"))
		}
		return value.Decimal(moved)
	}, nil
}

// reach returns that of the current row, or nil if the frame needs none.
func (f frame) reach(env *value.Env) *reach {
	if f.key == nil {
		return nil
	}
	key := f.key.eval(env)
	switch {
	case key.IsNull():
		return &reach{}
	case key.Kind().Exact():
		key = value.Decimal(env.Decimal(key))
	case key.Kind().Approximate():
		key = value.Double(env.Float(key))
	}
	r := &reach{key: key}
	if f.start.edge != nil {
		r.start = f.start.edge(env, key)
	}
	if f.end.edge != nil {
		r.end = f.end.edge(env, key)
	}
	return r
}

// of returns the frame of a row, which may be empty.
func (f frame) of(partition []windowRow, at int) span {
	from := f.position(partition, at, false)
	return span{from, max(from, f.position(partition, at, true))}
}

// position returns where a row's frame starts, or else where it ends.
func (f frame) position(partition []windowRow, at int, end bool) int {
	row := partition[at]
	bound, past, peer := f.start, 0, row.peers.from
	if end {
		bound, past, peer = f.end, 1, row.peers.to
	}
	switch {
	case bound.kind == ast.UnboundedPreceding:
		return 0
	case bound.kind == ast.UnboundedFollowing:
		return len(partition)
	case f.byRows:
		return min(max(at+bound.rows+past, 0), len(partition))
	case bound.kind == ast.CurrentRow || row.reach.key.IsNull():
		return peer
	}
	edge := row.reach.start
	if end {
		edge = row.reach.end
	}
	return sort.Search(len(partition), func(i int) bool {
		order := value.Compare(partition[i].reach.key, edge)
		if f.key.descending {
			order = -order
		}
		return order >= past
	})
}
