// Package tree copies and searches parsed statements. The parser's own walker leaves out
// some clauses, so these go by reflection, which reaches every one.
//
// The package has no state, and runs on its caller's goroutine. It changes no tree that it is
// given, so goroutines may search or copy the same one at once.
package tree

import (
	"reflect"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Rewrite returns a deep copy of a node. Where replace returns an expression for one of
// the original's, the copy has that in its place.
func Rewrite[Node ast.SQLNode](node Node, replace func(ast.Expr) ast.Expr) Node {
	rewrite(reflect.ValueOf(&node).Elem(), replace)
	return node
}

// Copy returns a deep copy of a node. The engine edits the trees that it plans.
func Copy[Node ast.SQLNode](node Node) Node {
	return Rewrite(node, func(ast.Expr) ast.Expr { return nil })
}

// rewrite makes a value, which is a shallow copy, into a deep one.
func rewrite(v reflect.Value, replace func(ast.Expr) ast.Expr) {
	switch v.Kind() {
	case reflect.Interface:
		if v.IsNil() {
			return
		}
		if e, ok := v.Interface().(ast.Expr); ok {
			if with := reflect.ValueOf(replace(e)); with.IsValid() && with.Type().AssignableTo(v.Type()) {
				v.Set(with)
				return
			}
		}
		v.Set(copyOf(v.Elem(), replace))
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(copyOf(v.Elem(), replace).Addr())
		}
	case reflect.Slice:
		if v.Len() == 0 || isText(v.Type().Elem()) {
			return
		}
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			rewrite(v.Index(i), replace)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				rewrite(field, replace)
			}
		}
	default:
	}
}

func copyOf(v reflect.Value, replace func(ast.Expr) ast.Expr) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	rewrite(c, replace)
	return c
}

func isText(element reflect.Type) bool {
	return element.Kind() == reflect.Uint8 || element.Kind() == reflect.String
}

// Inspect calls visit for each node that is held by a pointer, parents first, and goes
// beneath those for which it returns true.
func Inspect(node ast.SQLNode, visit func(ast.SQLNode) bool) {
	inspect(reflect.ValueOf(node), 0, func(n ast.SQLNode, _ int) bool { return visit(n) })
}

// All returns the nodes of one type, which must be a pointer, parents first.
func All[Node ast.SQLNode](node ast.SQLNode) (found []Node) {
	Inspect(node, func(n ast.SQLNode) bool {
		if wanted, ok := n.(Node); ok {
			found = append(found, wanted)
		}
		return true
	})
	return found
}

// DeeperThan reports whether a node has more levels than a limit. It recurses no further itself.
func DeeperThan(node ast.SQLNode, limit int) (deeper bool) {
	inspect(reflect.ValueOf(node), 0, func(_ ast.SQLNode, depth int) bool {
		deeper = deeper || depth > limit
		return !deeper
	})
	return deeper
}

func inspect(v reflect.Value, depth int, visit func(n ast.SQLNode, depth int) bool) {
	switch v.Kind() {
	case reflect.Interface:
		inspect(v.Elem(), depth, visit)
	case reflect.Pointer:
		if v.IsNil() {
			return
		}
		if n, ok := v.Interface().(ast.SQLNode); !ok || visit(n, depth) {
			inspect(v.Elem(), depth+1, visit)
		}
	case reflect.Slice:
		if !isText(v.Type().Elem()) {
			for i := range v.Len() {
				inspect(v.Index(i), depth, visit)
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				inspect(field, depth, visit)
			}
		}
	default:
	}
}

// Select returns SELECT with expressions, and no other clause.
func Select(expressions ...ast.Expr) *ast.Select {
	query := &ast.Select{SelectExprs: make(ast.SelectExprs, len(expressions))}
	for i, e := range expressions {
		query.SelectExprs[i] = &ast.AliasedExpr{Expr: e}
	}
	return query
}

// SelectAll returns SELECT * FROM a table.
func SelectAll(table ast.SimpleTableExpr) *ast.Select {
	return &ast.Select{SelectExprs: ast.SelectExprs{&ast.StarExpr{}}, From: ast.TableExprs{&ast.AliasedTableExpr{Expr: table}}}
}

// IsVariable reports whether what the parser takes for a column is a user's or a system variable.
func IsVariable(name *ast.ColName) bool { return strings.HasPrefix(name.String(), "@") }
