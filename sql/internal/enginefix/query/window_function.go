package query

import (
	"math"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// windowFunction is a function with its arguments, apart from its window.
type windowFunction struct {
	arguments []*expr
	typ       value.Type
	nullable  bool
	// over returns a function that must be called for each row of a partition in turn.
	over func(env *value.Env, partition []windowRow, f frame) func(at int) value.Value
}

func bindWindowFunction(s scope, call *ast.FuncExpr) (windowFunction, error) {
	name := call.Name.String()
	if f := supported.Named(supported.Aggregates, name); f != nil {
		c, err := bindAggregateCall(s, f, call)
		if err != nil {
			return windowFunction{}, err
		}
		return windowFunction{c.arguments, c.typ, c.nullable, c.overFrames}, nil
	}
	f := supported.Named(supported.Windows, name)
	if f == nil {
		return windowFunction{}, supported.Refusal("the window function " + strings.ToUpper(name))
	}
	arguments, err := bindArguments(s, f, call.Exprs)
	if err != nil {
		return windowFunction{}, err
	}
	if err := deriveValues(s, f, arguments); err != nil {
		return windowFunction{}, err
	}
	switch f.Name {
	case "NTILE":
		return ntile(arguments[0])
	case "LAG", "LEAD":
		return neighbor(s.env, f.Name, arguments)
	case "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE":
		return frameValue(f.Name, arguments)
	case "DENSE_RANK":
		return windowFunction{typ: value.UintType, over: denseRank}, nil
	}
	return ranking(f.Name), nil
}

// deriveValues gives types to the parameters among the arguments that a function may give as its result.
// The default of LAG or LEAD takes its type from the first.
func deriveValues(s scope, f *supported.Function, arguments []*expr) (err error) {
	const defaultAt = 2
	if len(arguments) == 0 || f.Name == "NTILE" {
		return nil
	}
	first := arguments[0]
	arguments[0], err = first.derived(s.ctx, scalar.AnyText(s.ctx))
	if err != nil || len(arguments) <= defaultAt {
		return err
	}
	fallback := arguments[defaultAt]
	arguments[defaultAt], err = fallback.derived(s.ctx, scalar.PeerType(first.typ))
	regular := first.typ.Kind.Numeric() || fallback.typ.Kind == value.KindNull || fallback.typ.Kind == first.typ.Kind
	if arguments[0] != first || arguments[defaultAt] != fallback && !regular {
		return supported.Refusal(f.Name + " with a default, of a parameter or with one of another type,")
	}
	return err
}

// ranking returns a function that depends only on where a row and its peers are.
func ranking(name string) windowFunction {
	f := windowFunction{typ: value.UintType}
	var rank func(at int, peers span, rows int) value.Value
	switch name {
	case "ROW_NUMBER":
		rank = func(at int, _ span, _ int) value.Value { return value.Uint(uint64(at + 1)) }
	case "RANK":
		rank = func(_ int, peers span, _ int) value.Value { return value.Uint(uint64(peers.from + 1)) }
	case "PERCENT_RANK":
		f.typ = value.DoubleType
		rank = func(_ int, peers span, rows int) value.Value {
			return value.Double(float64(peers.from) / float64(max(rows-1, 1)))
		}
	case "CUME_DIST":
		f.typ = value.DoubleType
		rank = func(_ int, peers span, rows int) value.Value { return value.Double(float64(peers.to) / float64(rows)) }
	}
	f.over = func(_ *value.Env, partition []windowRow, _ frame) func(int) value.Value {
		return func(at int) value.Value { return rank(at, partition[at].peers, len(partition)) }
	}
	return f
}

func denseRank(_ *value.Env, partition []windowRow, _ frame) func(int) value.Value {
	var rank uint64
	return func(at int) value.Value {
		if partition[at].peers.from == at {
			rank++
		}
		return value.Uint(rank)
	}
}

// literalCount returns an argument that must be an integer literal of at least some value.
func literalCount(function string, argument *expr, least uint64) (int, error) {
	n, err := countOf(argument.source)
	if err != nil {
		return 0, supported.Refusal("a count for " + function + " that is not an unsigned integer literal")
	}
	if n < least || n > math.MaxInt64 {
		return 0, sqlerr.WrongArguments.New(strings.ToLower(function))
	}
	return int(min(n, math.MaxInt32)), nil
}

// ntile gives the first buckets one row more than the rest, if the rows do not divide evenly.
func ntile(argument *expr) (windowFunction, error) {
	buckets, err := literalCount("NTILE", argument, 1)
	return windowFunction{typ: value.UintType, over: func(_ *value.Env, partition []windowRow, _ frame) func(int) value.Value {
		size, larger := len(partition)/buckets, len(partition)%buckets
		return func(at int) value.Value {
			if at < larger*(size+1) {
				return value.Uint(uint64(at/(size+1) + 1))
			}
			return value.Uint(uint64((at-larger)/size + 1))
		}
	}}, err
}

// neighbor is LAG or LEAD. Its arguments become the value, and the default if there is one.
func neighbor(binding *value.Env, name string, arguments []*expr) (f windowFunction, err error) {
	distance := 1
	if len(arguments) > 1 {
		if distance, err = literalCount(name, arguments[1], 0); err != nil {
			return f, err
		}
		arguments = append(arguments[:1], arguments[2:]...)
	}
	if name == "LAG" {
		distance = -distance
	}
	typ := storedType(value.NewOperation(binding, strings.ToLower(name)).Merge(typesOf(arguments)...))
	return windowFunction{arguments, typ, true, func(env *value.Env, partition []windowRow, _ frame) func(int) value.Value {
		return func(at int) value.Value {
			if other := at + distance; other >= 0 && other < len(partition) {
				return env.Convert(partition[other].arguments[0], typ)
			}
			if len(arguments) > 1 {
				return env.Convert(partition[at].arguments[1], typ)
			}
			return value.Null
		}
	}}, nil
}

// frameValue is FIRST_VALUE, LAST_VALUE or NTH_VALUE.
func frameValue(name string, arguments []*expr) (_ windowFunction, err error) {
	nth := 1
	if len(arguments) > 1 {
		nth, err = literalCount(name, arguments[1], 1)
	}
	typ := storedType(arguments[0].typ)
	return windowFunction{arguments[:1], typ, true, func(env *value.Env, partition []windowRow, f frame) func(int) value.Value {
		return func(at int) value.Value {
			switch rows := f.of(partition, at); {
			case rows.to-rows.from < nth:
				return value.Null
			case name == "LAST_VALUE":
				return env.Convert(partition[rows.to-1].arguments[0], typ)
			default:
				return env.Convert(partition[rows.from+nth-1].arguments[0], typ)
			}
		}
	}}, err
}

// overFrames carries the accumulator from one row's frame to the next. It starts again only
// when rows leave the frame and the accumulator cannot forget them.
func (c *aggregateCall) overFrames(env *value.Env, partition []windowRow, f frame) func(int) value.Value {
	var (
		kept   buffer
		state  = c.start(&kept)
		held   span
		result value.Value
	)
	return func(at int) value.Value {
		wanted := f.of(partition, at)
		if at > 0 && wanted == held {
			return result
		}
		forgetting, canForget := state.(reversible)
		if wanted.from < held.from || wanted.to < held.to || wanted.from > held.from && (!canForget || wanted.from > held.to) {
			state, held = c.start(&kept), span{wanted.from, wanted.from}
		}
		for _, row := range partition[held.from:wanted.from] {
			if c.counts(row.arguments) {
				forgetting.remove(env, row.arguments)
			}
		}
		for _, row := range partition[held.to:wanted.to] {
			if c.counts(row.arguments) {
				state.add(env, row.arguments)
			}
		}
		held, result = wanted, state.result(env)
		kept.Release() // The result, which holds as much, is charged for instead.
		return result
	}
}
