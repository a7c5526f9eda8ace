package query

import (
	"slices"
	"strconv"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

// item is something that a query selects.
type item struct {
	name string
	expr *expr
}

func (b *binder) block(in enclosing, q *ast.Select) (relation, error) {
	if len(q.QueryOpts.DistinctOn) > 0 {
		return nil, supported.Refusal("DISTINCT ON")
	}
	s, mark := scope{enclosing: in, block: &block{}, clause: fromClause}, len(b.uses)
	from, err := b.from(s, q.From)
	if err != nil {
		return nil, err
	}
	return s.block, b.clauses(s, from, q, mark)
}

// clauses binds all but the FROM. The block's uses begin at mark.
func (b *binder) clauses(s scope, from joined, q *ast.Select, mark int) error {
	blk := s.block
	s.namespace, blk.from = from.namespace, from.group
	blk.distinct, blk.countsAll, blk.namedWindows = q.QueryOpts.Distinct, q.QueryOpts.SQLCalcFoundRows, q.Window
	for _, bind := range []func(scope, *ast.Select) error{b.selectList, b.where, b.groupBy, b.having, b.orderBy, b.unusedWindows, checkLock} {
		if err := bind(s, q); err != nil {
			return err
		}
	}
	var err error
	if blk.limit, err = limitOf(q.Limit); err != nil {
		return err
	}
	blk.from.simplify()
	b.forget(mark, blk)
	blk.correlated = len(b.uses) > mark
	return b.checkGrouping(blk)
}

func (b *binder) selectList(s scope, q *ast.Select) error {
	for _, selected := range q.SelectExprs {
		switch e := selected.(type) {
		case *ast.StarExpr:
			columns, err := s.star(e.TableName)
			if err != nil {
				return err
			}
			for _, c := range columns {
				s.block.items = append(s.block.items, item{c.name, b.column(c)})
			}
		case *ast.AliasedExpr:
			bound, err := b.expression(s.in(selectClause), e.Expr)
			if err != nil {
				return err
			}
			s.block.items = append(s.block.items, item{b.itemName(e), bound})
		default:
			return supported.Refusal("selecting " + ast.String(selected))
		}
	}
	return nil
}

// star returns the columns of one table or, if the name is empty, of all.
func (n namespace) star(table ast.TableName) ([]*column, error) {
	if table.IsEmpty() {
		if len(n.sources) == 0 {
			return nil, sqlerr.NoTablesUsed.New()
		}
		return n.columns, nil
	}
	at := slices.IndexFunc(n.sources, func(s *source) bool { return s.answersTo(table) })
	if at < 0 {
		return nil, sqlerr.UnknownTable.New(table.Name.String())
	}
	return n.sources[at].visibleColumns(), nil
}

// itemName returns an item's alias, or else the name that MySQL makes from its text.
func (b *binder) itemName(e *ast.AliasedExpr) string {
	const longest = 255
	if !e.As.IsEmpty() {
		return strings.TrimLeft(e.As.String(), " ")
	}
	name := b.written(e)
	switch inner := bare(e.Expr).(type) {
	case *ast.ColName:
		if !tree.IsVariable(inner) {
			return inner.Name.String()
		}
	case *ast.NullVal:
		return "NULL"
	case *ast.SQLVal:
		switch inner.Type {
		case ast.StrVal:
			name = strings.TrimLeft(string(inner.Val), " \t\n")
		case ast.IntVal, ast.FloatVal:
			name = strings.Trim(name, "() ")
		}
	}
	return strings.ToValidUTF8(name[:min(len(name), longest)], "")
}

// written returns an item as the client wrote it. The parser's own copy loses any quotes at its ends.
func (b *binder) written(e *ast.AliasedExpr) string {
	if e.StartParsePos < e.EndParsePos && e.EndParsePos <= len(b.text) {
		text := strings.TrimSpace(b.text[e.StartParsePos:e.EndParsePos])
		if strings.Contains(text, e.InputExpression) {
			return text
		}
	}
	if e.InputExpression != "" {
		return e.InputExpression
	}
	return ast.String(e.Expr)
}

func (b *binder) where(s scope, q *ast.Select) error {
	if q.Where == nil {
		return nil
	}
	conditions, err := b.conditions(s.in(whereClause), q.Where.Expr)
	s.block.from.conditions = append(s.block.from.conditions, conditions...)
	return err
}

func (b *binder) groupBy(s scope, q *ast.Select) error {
	for _, tree := range q.GroupBy {
		key, at, err := b.key(s.in(groupClause), tree)
		if err != nil {
			return err
		}
		if at >= 0 && (key.uses.has(useAggregate, s.block) || key.uses.has(useWindow, s.block)) {
			return sqlerr.CannotGroup.New(s.block.items[at].name)
		}
		s.block.groupBy = append(s.block.groupBy, key)
	}
	return nil
}

func (b *binder) having(s scope, q *ast.Select) (err error) {
	if q.Having != nil {
		s.block.having, err = b.expression(s.in(havingClause), q.Having.Expr)
	}
	return err
}

func (b *binder) orderBy(s scope, q *ast.Select) error {
	grouped := s.block.grouped()
	for n, order := range q.OrderBy {
		key, at, err := b.key(s.in(orderClause), order.Expr)
		switch {
		case err != nil:
			return err
		case s.block.ofSetOperation && s.block.grouped():
			return sqlerr.AggregateOrdersSet.New(n + 1)
		case !grouped && s.block.grouped():
			return sqlerr.AggregateOrders.New(n + 1)
		}
		s.block.orderBy = append(s.block.orderBy, sortKey{key, order.Direction == ast.DescScr, at})
	}
	if grouped && len(s.block.groupBy) == 0 { // There is only one row.
		s.block.orderBy = nil
	}
	return nil
}

// key binds an element of GROUP BY or ORDER BY. If that is the position or the name of an
// item, it returns which, and otherwise -1.
func (b *binder) key(s scope, tree ast.Expr) (_ *expr, at int, err error) {
	items := s.block.items
	if position, ok := positionOf(tree); ok {
		if position < 1 || position > len(items) {
			return nil, 0, sqlerr.UnknownColumn.New(ast.String(bare(tree)), s.clause)
		}
		return items[position-1].expr, position - 1, nil
	}
	if name, ok := bare(tree).(*ast.ColName); ok && name.Qualifier.IsEmpty() {
		if at, err = s.block.itemNamed(name, s.clause); err != nil {
			return nil, 0, err
		}
		// GROUP BY prefers a table's column to an alias, and ORDER BY the alias.
		shadowed := false
		if s.clause == groupClause {
			c, _ := s.find(name, s.clause) // Where that is ambiguous, an item settles it.
			shadowed = c != nil
		}
		if at >= 0 && !shadowed {
			return items[at].expr, at, nil
		}
	}
	e, err := b.expression(s, tree)
	return e, -1, err
}

// positionOf returns the number of an unsigned integer literal.
func positionOf(tree ast.Expr) (int, bool) {
	literal, ok := bare(tree).(*ast.SQLVal)
	if !ok || literal.Type != ast.IntVal {
		return 0, false
	}
	position, err := strconv.Atoi(string(literal.Val))
	return position, err == nil && position >= 0
}

func checkLock(s scope, q *ast.Select) error {
	if q.Lock == nil {
		return nil
	}
	for _, table := range q.Lock.Tables {
		if !slices.ContainsFunc(s.sources, func(src *source) bool { return src.answersTo(table) }) {
			return sqlerr.UnknownLockedTable.New(table.Name.String())
		}
	}
	return nil
}
