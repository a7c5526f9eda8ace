package query

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// selectBinder binds the clauses of one SELECT that follow from its FROM.
type selectBinder struct {
	scope scope
	block *block
	query *ast.Select
	// ofSetOperation is set if the SELECT only orders and limits the result of one.
	ofSetOperation bool
}

func bindSelect(in enclosing, q *ast.Select) (relation, error) {
	if len(q.QueryOpts.DistinctOn) > 0 {
		return nil, supported.Refusal("DISTINCT ON")
	}
	if in.nested {
		in.destination = toReader
	}
	in.nested = true
	b := newBlock(in.statement)
	s := scope{enclosing: in, block: b, clause: fromClause}
	from, err := fromBinder{s}.list(q.From)
	if err != nil {
		return nil, err
	}
	s.namespace, b.from = from.namespace, from.group
	return b, selectBinder{scope: s, block: b, query: q}.bind()
}

// bind takes the clauses in MySQL's order, which decides the error of a query that has several.
func (s selectBinder) bind() error {
	b, q := s.block, s.query
	b.distinct, b.countsAll, b.windows.named = q.QueryOpts.Distinct, q.QueryOpts.SQLCalcFoundRows, q.Window
	clauses := []func() error{s.rollupKeys, s.selectList, s.where, s.groupBy, s.having, s.orderBy, s.windowClause, s.lock, s.limit}
	for _, bind := range clauses {
		if err := bind(); err != nil {
			return err
		}
	}
	b.from.simplify()
	b.grouping.stored = b.grouping.needsTable()
	b.stored = b.windows.present() || b.distinct || bits.OnesCount64(uint64(usesOfKeys(b.orderBy).sources(b))) > 1
	b.outer = b.allUses().outside(b)
	if b.windows.present() && b.grouping.present() && !b.outer.withoutKind(useVolatile).constant() { // MySQL loses rows when it runs that again.
		return supported.Refusal("a window over groups in a query that names a column of an enclosing one")
	}
	return cmp.Or(checkAssignments(b), checkFullGroupBy(s.scope.env, b), checkRollup(b))
}

// rollupKeys binds a GROUP BY that has WITH ROLLUP. It comes first, because the other clauses
// read its keys as NULL in the rows that it adds.
func (s selectBinder) rollupKeys() error {
	keys, rollup := tree.WithoutRollup(s.query.GroupBy)
	if !rollup {
		return nil
	}
	for _, written := range keys {
		source, err := s.selectedAs(written)
		if err != nil {
			return err
		}
		if len(tree.All[*ast.Subquery](source)) > 0 {
			return supported.Refusal("a subquery as a key of WITH ROLLUP")
		}
		key, err := bindExpr(s.scope.in(groupClause), bare(source))
		switch {
		case source != written && (sqlerr.MisplacedGroup.Is(err) || sqlerr.MisplacedWindow.Is(err)):
			return sqlerr.CannotGroup.New(ast.String(written))
		case err != nil:
			return err
		case key.uses.sources(s.block) == 0 || key.uses.volatile():
			return supported.Refusal("a key of WITH ROLLUP that is constant or volatile")
		}
		s.block.grouping.keys = append(s.block.grouping.keys, key)
	}
	s.block.grouping.rollup = true
	return nil
}

// selectedAs returns the item whose position or alias a key of GROUP BY is, or else the key.
func (s selectBinder) selectedAs(key ast.Expr) (ast.Expr, error) {
	position, byPosition := positionOf(key)
	name, byName := bare(key).(*ast.ColName)
	if byName {
		c, _ := s.scope.find(name, groupClause) // Where that is ambiguous, an item settles it.
		byName = c == nil && name.Qualifier.IsEmpty()
	}
	for at, selected := range s.query.SelectExprs {
		switch item, ok := selected.(*ast.AliasedExpr); {
		case !ok && byPosition:
			return nil, supported.Refusal("a position after * as a key of WITH ROLLUP")
		case ok && byPosition && position == at+1, ok && byName && name.Name.EqualString(itemName(s.scope.text, item)):
			return item.Expr, nil
		}
	}
	if byPosition {
		return nil, sqlerr.UnknownColumn.New(ast.String(bare(key)), groupClause)
	}
	return key, nil
}

func (s selectBinder) selectList() error {
	return bindSelectList(s.scope.in(selectClause), s.query.SelectExprs)
}

func (s selectBinder) where() error {
	if s.query.Where == nil {
		return nil
	}
	names := s.scope.in(whereClause)
	conditions, err := bindConditions(names, matchZeroDates(names, s.query.Where.Expr, false))
	s.block.from.conditions = append(s.block.from.conditions, conditions...)
	return err
}

func (s selectBinder) groupBy() error {
	if s.block.grouping.rollup {
		return nil
	}
	for _, written := range s.query.GroupBy {
		key, at, err := s.key(groupClause, written)
		if err != nil {
			return err
		}
		if at >= 0 && (key.uses.has(useAggregate, s.block) || key.uses.has(useWindow, s.block)) {
			return sqlerr.CannotGroup.New(s.block.items[at].name)
		}
		s.block.grouping.keys = append(s.block.grouping.keys, key)
	}
	return nil
}

func (s selectBinder) having() (err error) {
	if s.query.Having != nil {
		s.block.having, err = bindExpr(s.scope.in(havingClause), s.query.Having.Expr)
	}
	return err
}

func (s selectBinder) orderBy() error {
	groups := &s.block.grouping
	wasGrouped := groups.present()
	for n, order := range s.query.OrderBy {
		key, at, err := s.key(orderClause, order.Expr)
		switch {
		case err != nil:
			return err
		case s.ofSetOperation && groups.present():
			return sqlerr.AggregateOrdersSet.New(n + 1)
		case !wasGrouped && groups.present():
			return sqlerr.AggregateOrders.New(n + 1)
		}
		s.block.orderBy = append(s.block.orderBy, sortKey{key, order.Direction == ast.DescScr, at})
	}
	if groups.single() {
		s.block.orderBy = nil
	}
	return nil
}

// key binds an element of GROUP BY or ORDER BY. If that is the position or the name of an
// item, it returns which, and otherwise -1.
func (s selectBinder) key(where clause, written ast.Expr) (_ *expr, at int, err error) {
	items := s.block.items
	if position, ok := positionOf(written); ok {
		if position < 1 || position > len(items) {
			return nil, 0, sqlerr.UnknownColumn.New(ast.String(bare(written)), where)
		}
		return items[position-1].expr, position - 1, nil
	}
	if name, ok := bare(written).(*ast.ColName); ok && name.Qualifier.IsEmpty() {
		if at, err = items.named(name, where); err != nil {
			return nil, 0, err
		}
		// GROUP BY prefers a table's column to an alias, and ORDER BY the alias.
		shadowed := false
		if where == groupClause {
			c, _ := s.scope.find(name, where) // Where that is ambiguous, an item settles it.
			shadowed = c != nil
		}
		if at >= 0 && !shadowed {
			return items[at].expr, at, nil
		}
	}
	e, err := bindExpr(s.scope.in(where), written)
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

// windowClause checks each window of the WINDOW clause, whether or not a function uses it.
func (s selectBinder) windowClause() error {
	for i, named := range s.query.Window {
		if slices.ContainsFunc(s.query.Window[:i], func(earlier *ast.WindowDef) bool { return earlier.Name.Equal(named.Name) }) {
			return sqlerr.DuplicateWindow.New(named.Name.String())
		}
		if _, err := bindWindowDefinition(s.scope, *named); err != nil {
			return err
		}
	}
	return nil
}

// lock gives FOR UPDATE or FOR SHARE to the stored tables that it names, or else to all of the FROM.
func (s selectBinder) lock() error {
	lock := tree.LockOf(s.query)
	if lock == nil {
		return nil
	}
	wanted := txn.Lock{Mode: txn.Exclusive, NoWait: lock.NoWait, SkipLocked: lock.SkipLocked}
	if lock.Shared {
		wanted.Mode = txn.Shared
	}
	for _, name := range lock.Tables {
		if !slices.ContainsFunc(s.block.sources, func(src *source) bool { return src.answersTo(name) }) {
			return sqlerr.UnknownLockedTable.New(name.Name.String())
		}
	}
	for _, src := range s.block.sources {
		if src.table != nil && (len(lock.Tables) == 0 || slices.ContainsFunc(lock.Tables, src.answersTo)) {
			src.table.lock = wanted
		}
	}
	return nil
}

func (s selectBinder) limit() (err error) {
	s.block.limit, err = limitOf(s.query.Limit)
	return err
}
