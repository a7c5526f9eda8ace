package query

import (
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// bindGroupConcat binds GROUP_CONCAT. Its arguments are followed by the keys of its ORDER BY.
func bindGroupConcat(s scope, call *ast.GroupConcatExpr) (*aggregateCall, error) {
	parts, err := bindArguments(s, supported.Named(supported.Aggregates, "GROUP_CONCAT"), call.Exprs)
	if err != nil {
		return nil, err
	}
	for at, part := range parts {
		if parts[at], err = part.derived(s.ctx, scalar.AnyText(s.ctx)); err != nil {
			return nil, err
		}
	}
	if err := refuseBits("GROUP_CONCAT", parts); err != nil {
		return nil, err
	}
	keys, err := bindConcatOrder(s, call, parts)
	if err != nil {
		return nil, err
	}
	c := &aggregateCall{name: "GROUP_CONCAT", arguments: slices.Clone(parts), required: len(parts), nullable: true, sorted: true}
	for _, key := range keys {
		c.arguments = append(c.arguments, key.expr)
	}
	maxBytes := int(min(settings.Number(s.ctx.Session, "group_concat_max_len"), value.MaxLength))
	c.typ = value.NewOperation(s.env, "group_concat").CommonText(typesOf(parts)...)
	c.typ.Length = maxBytes
	separator := ","
	if !call.Separator.DefaultSeparator {
		separator = call.Separator.SeparatorString
	}
	c.start = func(held *buffer) accumulator {
		return &concatenation{
			parts: len(parts), collation: c.typ.Collation, separator: separator, maxBytes: maxBytes,
			texts: sorter[string]{keys: keys, wanted: noLimit.end(), buffer: held},
		}
	}
	if call.Distinct != "" {
		c.ignoreRepeats()
	}
	return c, nil
}

// bindConcatOrder binds the ORDER BY. Without one, MySQL sorts distinct values by themselves.
func bindConcatOrder(s scope, call *ast.GroupConcatExpr, parts []*expr) (keys []sortKey, err error) {
	for _, order := range call.OrderBy {
		key := sortKey{descending: order.Direction == ast.DescScr, item: -1}
		if position, ok := positionOf(order.Expr); !ok {
			key.expr, err = bindExpr(s, order.Expr)
		} else if position >= 1 && position <= len(parts) {
			key.expr = parts[position-1]
		} else {
			err = sqlerr.UnknownColumn.New(ast.String(order.Expr), orderClause)
		}
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 && call.Distinct != "" {
		for _, part := range parts {
			keys = append(keys, sortKey{expr: part, item: -1})
		}
	}
	return keys, nil
}

type concatenation struct {
	parts     int
	collation *collation.Collation
	separator string
	maxBytes  int
	texts     sorter[string]
	bytes     int
}

func (c *concatenation) add(env *value.Env, arguments []value.Value) {
	if len(c.texts.keys) == 0 && c.bytes > c.maxBytes {
		return
	}
	var text string
	for _, v := range arguments[:c.parts] {
		text += env.Text(v, c.collation)
	}
	keys := make([]string, len(c.texts.keys))
	for i := range keys {
		keys[i] = rowKey(env, arguments[c.parts+i:][:1])
	}
	c.texts.add(env, text, len(text), keys)
	c.bytes += c.collation.Length(text)
}

func (c *concatenation) result(env *value.Env) value.Value {
	if c.texts.added == 0 {
		return value.Null
	}
	var all strings.Builder
	for n, entry := range c.texts.sort() {
		if n > 0 {
			all.WriteString(c.collation.Encode(c.separator))
		}
		all.WriteString(c.collation.Encode(entry.payload))
		if all.Len() > c.maxBytes {
			env.Warn(sqlerr.GroupConcatCut, n+1)
			break
		}
	}
	// The limit is in bytes, but a character is not split.
	for size := min(all.Len(), c.maxBytes); ; size-- {
		if text, valid := c.collation.Decode(all.String()[:size]); valid || size == 0 {
			return value.Text(text, c.collation)
		}
	}
}

type jsonArray struct {
	of     value.Type
	items  []*value.JSON
	buffer *buffer
}

func (a *jsonArray) add(env *value.Env, arguments []value.Value) {
	a.buffer.charge(env, entryBytes+rowBytes(arguments))
	a.items = append(a.items, env.JSON(arguments[0], a.of))
}

func (a *jsonArray) result(env *value.Env) value.Value {
	return document(env, value.Array(slices.Clip(a.items)...))
}

type jsonObject struct {
	of     value.Type
	keys   []string
	items  []*value.JSON
	buffer *buffer
}

func (o *jsonObject) add(env *value.Env, arguments []value.Value) {
	if arguments[0].IsNull() {
		env.Fail(sqlerr.NullJSONKey.New())
		return
	}
	o.buffer.charge(env, entryBytes+rowBytes(arguments))
	o.keys = append(o.keys, env.Text(arguments[0], collation.JSON))
	o.items = append(o.items, env.JSON(arguments[1], o.of))
}

func (o *jsonObject) result(env *value.Env) value.Value {
	return document(env, value.Object(slices.Clone(o.keys), slices.Clone(o.items)))
}

// document returns an aggregate's array or object, or NULL if it is of no rows.
func document(env *value.Env, j *value.JSON) value.Value {
	switch {
	case len(j.Items) == 0:
		return value.Null
	case j.Depth() > value.MaxJSONDepth:
		return env.Fail(value.ErrDeepJSON)
	}
	return value.Doc(j)
}
