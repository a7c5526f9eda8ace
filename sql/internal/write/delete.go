package write

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

func runDelete(s *statement, n *ast.Delete) (result types.OkResult, _ error) {
	if len(n.Partitions) == 2 && n.Partitions[0].String() == tree.AliasMarker {
		n.TableExprs[0].(*ast.AliasedTableExpr).As = ast.NewTableIdent(n.Partitions[1].String())
		n.Partitions = nil
	}
	if len(n.Returning) > 0 || len(n.Partitions) > 0 {
		return result, supported.Refusal("DELETE with RETURNING or PARTITION")
	}
	src, err := newSource(s, &ast.Select{With: n.With, From: n.TableExprs, Where: n.Where, OrderBy: n.OrderBy, Limit: n.Limit})
	if err != nil {
		return result, err
	}
	if err := src.deleteFrom(n.Targets); err != nil {
		return result, err
	}
	plan, err := src.plan()
	if err != nil {
		return result, err
	}
	defer plan.Release()
	err = plan.Run(s.ctx, func(handles []value.Value) error {
		for i, t := range src.targets {
			row, ok, err := src.open(t, handles[i])
			if ok && err == nil {
				result.RowsAffected++
				err = t.delete(row, nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return result, err
}

// deleteFrom makes targets of the named tables or, if there are none, of the only one.
func (src *source) deleteFrom(names ast.TableNames) error {
	if len(names) == 0 {
		_, err := src.target(src.tables[0], "DELETE")
		return err
	}
	for i, name := range names {
		at := slices.IndexFunc(src.tables, func(table *ast.AliasedTableExpr) bool { return strings.EqualFold(aliasOf(table), name.Name.String()) })
		if at < 0 {
			return sqlerr.UnknownTarget.New(name.Name.String())
		}
		if _, err := src.target(src.tables[at], "DELETE"); err != nil {
			return err
		}
		if len(src.targets) <= i {
			return sqlerr.DuplicateAlias.New(name.Name.String())
		}
	}
	return nil
}
