package query

import (
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// window is a window function with its OVER clause.
type window struct {
	// keys is those of PARTITION BY, of which there are partitionKeys, and then those of ORDER BY.
	keys          []sortKey
	partitionKeys int
	frame         frame
	windowFunction
	current value.Value
}

// windowing is the window functions of a block, and the windows of its WINDOW clause.
type windowing struct {
	named     ast.Window
	functions []*window
}

func (ws *windowing) present() bool { return len(ws.functions) > 0 }

func bindWindow(s scope, call *ast.FuncExpr) (*expr, error) {
	switch {
	case s.clause == windowClause:
		return nil, sqlerr.NestedWindow.New()
	case s.clause != selectClause && s.clause != orderClause, s.inAggregate, s.inWindow:
		return nil, sqlerr.MisplacedWindow.New()
	case call.Distinct:
		return nil, supported.Refusal("DISTINCT in a window function")
	}
	s.inWindow = true
	w, err := bindWindowDefinition(s, ast.WindowDef(*call.Over))
	if err != nil {
		return nil, err
	}
	if w.windowFunction, err = bindWindowFunction(s, call); err != nil {
		return nil, err
	}
	if w.typ.Kind == value.KindBit {
		return nil, refuseBits(strings.ToUpper(call.Name.String())+" over a window", w.arguments)
	}
	if w.typ.Kind == value.KindYear {
		w.typ = storedYear
	}
	s.block.windows.functions = append(s.block.windows.functions, w)
	depends := slices.Concat(usesOf(w.arguments...), usesOfWindowKeys(w.keys), uses{{kind: useWindow, block: s.block}})
	return &expr{typ: w.typ, nullable: w.nullable, uses: depends, eval: func(*value.Env) value.Value { return w.current }}, nil
}

func usesOfWindowKeys(keys []sortKey) (all uses) {
	for _, key := range keys {
		for _, u := range key.uses {
			if u.kind == useColumn {
				u.windowKey = key.expr
			}
			all = append(all, u)
		}
	}
	return all
}

// inherit completes a window's definition from those that it names.
func (ws *windowing) inherit(own ast.WindowDef, depth int) (ast.WindowDef, error) {
	if own.NameRef.IsEmpty() {
		return own, nil
	}
	at := slices.IndexFunc(ws.named, func(named *ast.WindowDef) bool { return named.Name.Equal(own.NameRef) })
	if at < 0 {
		return own, sqlerr.UnknownWindow.New(own.NameRef.String())
	}
	if depth > len(ws.named) {
		return own, sqlerr.CircularWindow.New()
	}
	base, err := ws.inherit(*ws.named[at], depth+1)
	switch {
	case err != nil:
		return own, err
	case own.Name.IsEmpty() && len(own.PartitionBy) == 0 && len(own.OrderBy) == 0 && own.Frame == nil:
		return base, nil
	case len(own.PartitionBy) > 0:
		return own, sqlerr.WindowPartitioned.New()
	case base.Frame != nil:
		return own, sqlerr.WindowFramed.New(own.NameRef.String())
	case len(own.OrderBy) > 0 && len(base.OrderBy) > 0:
		return own, sqlerr.WindowOrdered.New(own.NameRef.String())
	}
	return ast.WindowDef{PartitionBy: base.PartitionBy, OrderBy: slices.Concat(base.OrderBy, own.OrderBy), Frame: own.Frame}, nil
}

func bindWindowDefinition(s scope, own ast.WindowDef) (*window, error) {
	definition, err := s.block.windows.inherit(own, 0)
	if err != nil {
		return nil, err
	}
	var orders ast.OrderBy
	for _, key := range definition.PartitionBy {
		orders = append(orders, &ast.Order{Expr: key})
	}
	w := &window{partitionKeys: len(orders)}
	for _, order := range append(orders, definition.OrderBy...) {
		if _, ok := positionOf(order.Expr); ok {
			return nil, sqlerr.WindowPosition.New()
		}
		key, err := bindExpr(s.in(windowClause), order.Expr)
		if err != nil {
			return nil, err
		}
		w.keys = append(w.keys, sortKey{key, order.Direction == ast.DescScr, -1})
	}
	w.frame, err = bindFrame(s.in(windowClause), definition.Frame, w.keys[w.partitionKeys:])
	return w, err
}

// windowRow is a row as one window function sees it.
type windowRow struct {
	// position is the row's among all that the block gives to its windows.
	position  int
	arguments []value.Value
	// reach is the row's key, and the keys at which its frame starts and ends. It is only
	// set for RANGE with an offset.
	reach *reach
	// peers is the rows of the partition that ORDER BY holds equal to this one.
	peers span
}

// span is the rows of a partition from one position up to, but not including, another.
type span struct{ from, to int }

// over reads all rows of a block, and then makes each current with the values of the window
// functions. They come in the order of the last window, as they do from MySQL.
func (ws *windowing) over(env *value.Env, b *block, rows cursor) cursor {
	return func(yield func() bool) {
		var (
			saved []snapshot
			held  buffer
		)
		defer held.Release()
		for range rows {
			state := b.save()
			held.charge(env, state.bytes())
			saved = append(saved, state)
		}
		var order []windowRow
		results := make([][]value.Value, len(ws.functions))
		for i, w := range ws.functions {
			order, results[i] = w.compute(env, b, saved, &held)
		}
		for _, row := range order {
			b.restore(saved[row.position])
			for i, w := range ws.functions {
				w.current = results[i][row.position]
			}
			if stopped(env) || !yield() {
				return
			}
		}
	}
}

// compute returns the rows in the window's order, and the function's value for each position.
func (w *window) compute(env *value.Env, b *block, saved []snapshot, held *buffer) (ordered []windowRow, results []value.Value) {
	s := sorter[windowRow]{keys: w.keys, wanted: noLimit.end(), buffer: new(buffer)}
	defer s.buffer.Release()
	for position, state := range saved {
		if stopped(env) {
			return nil, nil
		}
		b.restore(state)
		row := windowRow{position: position, arguments: evalAll(env, w.arguments), reach: w.frame.reach(env)}
		for i, e := range w.arguments { // MySQL reads them from a temporary table, but for operations on aggregates.
			if e.scalar == nil || !e.uses.has(useAggregate, b) {
				row.arguments[i] = row.arguments[i].Shown()
			}
		}
		s.add(env, row, 2*entryBytes+rowBytes(row.arguments), sortValues(env, w.keys, nil))
	}
	entries := s.sort()
	ordered, results = make([]windowRow, 0, len(saved)), make([]value.Value, len(saved))
	for _, part := range runs(entries, w.partitionKeys) {
		for _, peers := range runs(entries[part.from:part.to], len(w.keys)) {
			for _, entry := range entries[part.from:][peers.from:peers.to] {
				entry.payload.peers = peers
				ordered = append(ordered, entry.payload)
			}
		}
		partition := ordered[part.from:]
		valueAt := w.over(env, partition, w.frame)
		for at, row := range partition {
			if stopped(env) {
				return nil, nil
			}
			results[row.position] = env.Convert(valueAt(at), w.typ).Shown()
			if w.typ.Declared == nil && overflowsDouble(results[row.position]) {
				env.Fail(supported.Refusal("a window function that gives a long DOUBLE with a fixed scale"))
			}
			held.charge(env, rowBytes(results[row.position:][:1]))
		}
	}
	return ordered, results
}

// overflowsDouble reports whether a float of a fixed scale has more characters than MySQL's
// temporary column for it, which may then cut its text short.
func overflowsDouble(v value.Value) bool {
	const width = 22
	return v.Kind().Approximate() && v.Scale() < value.Floating && len(v.String()) > width
}

// runs returns the spans of entries whose first keys are equal.
func runs(entries []sortEntry[windowRow], keys int) (spans []span) {
	for at, entry := range entries {
		if at == 0 || !slices.Equal(entry.keys[:keys], entries[at-1].keys[:keys]) {
			spans = append(spans, span{from: at})
		}
		spans[len(spans)-1].to = at + 1
	}
	return spans
}
