package ddl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/write"
)

// createTable returns how many rows it put in the table.
func (s *statement) createTable(n *ast.DDL) (inserted uint64, _ error) {
	database, taken, err := s.schema.locate(n.Table)
	if err != nil {
		return 0, err
	}
	if taken != (catalog.Entry{}) {
		return 0, failUnless(s.ctx, n.IfNotExists, sqlerr.TableExists.New(n.Table.Name.String()))
	}
	empty := &catalog.Table{Database: database.Name, Name: n.Table.Name.String(), Collation: database.Collation}
	d := &creation{&draft{ctx: s.ctx, table: empty}, s.schema, s.planner}
	var selected ast.Columns
	if n.OptLike != nil {
		err = d.copyDefinition(n.OptLike.LikeTables[0])
	} else {
		selected, err = d.define(cmp.Or(n.TableSpec, &ast.TableSpec{}), n.OptSelect)
	}
	if err != nil {
		return 0, err
	}
	if err := d.create(); err != nil || n.OptSelect == nil {
		return 0, err
	}
	insert := &ast.Insert{Action: ast.InsertStr, Table: n.Table, Columns: selected, Rows: n.OptSelect.Select}
	result, err := write.Run(s.ctx, s.schema.txn, s.planner, new(write.Cache), insert, write.Template{})
	return result.RowsAffected, err
}

// creation fills an empty draft from the elements of CREATE TABLE.
type creation struct {
	*draft
	schema  *schemaEditor
	planner planner.Planner
}

// create validates the draft, and stores it as a new table.
func (d *creation) create() error {
	d.materialize()
	if err := checkDateDefaults(d.draft); err != nil {
		return err
	}
	table, err := (&validator{d.draft, d.schema}).validate()
	if err != nil {
		return err
	}
	if _, err := write.NewRules(d.ctx, table); err != nil {
		return err
	}
	if err := d.schema.assignNewID(table); err != nil {
		return err
	}
	table.NumberIndexes()
	if d.autoIncrement > 1 && table.AutoIncrement() >= 0 {
		d.schema.txn.Counters.Of(table.ID).Observe(d.autoIncrement - 1)
	}
	return d.schema.txn.Editor.DefineTable(d.ctx, table)
}

// copyDefinition is CREATE TABLE ... LIKE, which leaves out foreign keys.
func (d *creation) copyDefinition(name ast.TableName) error {
	model, err := d.schema.tableNamed(name)
	if err != nil {
		return err
	}
	like := draftOf(d.ctx, model)
	d.columns, d.primary, d.indexes = like.columns, like.primary, like.indexes
	d.table.Collation, d.table.Comment = model.Collation, model.Comment
	for _, c := range d.columns {
		c.from = -1
	}
	for _, x := range d.indexes {
		x.ID = 0
	}
	for n, check := range model.Checks {
		check.Name = d.table.Name + checkInfix + strconv.Itoa(n+1)
		d.table.Checks = append(d.table.Checks, check)
	}
	return nil
}

// define gives a draft the elements of CREATE TABLE, and returns the columns that its query fills.
func (d *creation) define(spec *ast.TableSpec, query *ast.OptSelect) (selected ast.Columns, err error) {
	if err := d.setOptions(spec.TableOpts); err != nil {
		return nil, err
	}
	for _, def := range spec.Columns {
		c, err := newColumn(d.ctx, def, d.table.Collation)
		if err != nil {
			return nil, err
		}
		d.columns = append(d.columns, c)
	}
	own := slices.Clone(d.columns)
	if query != nil {
		selected, err = d.addSelected(query.Select)
	}
	err = cmp.Or(err, d.checkColumnNames())
	for i := 0; err == nil && i < len(own); i++ {
		err = d.addColumnConstraints(own[i], spec.Columns[i].Type)
	}
	for i := 0; err == nil && i < len(spec.Indexes); i++ {
		def := spec.Indexes[i]
		if def.Info.Spatial || def.Info.Fulltext || def.Info.Vector {
			return nil, supported.Refusal("a spatial, full-text or vector index")
		}
		err = d.addKey(keyDefinition{name: def.Info.Name.String(), primary: def.Info.Primary, unique: def.Info.Unique, fields: def.Fields, options: def.Options})
	}
	for i := 0; err == nil && i < len(spec.Constraints); i++ {
		if !isOfAColumn(spec.Constraints[i], spec.Columns) {
			err = d.addConstraint(spec.Constraints[i])
		}
	}
	return selected, err
}

// isOfAColumn reports whether the parser has moved a constraint out of a column's definition.
func isOfAColumn(constraint *ast.ConstraintDefinition, columns []*ast.ColumnDefinition) bool {
	return slices.ContainsFunc(columns, func(c *ast.ColumnDefinition) bool {
		return c.Type.Constraint == constraint
	})
}

// addSelected puts the columns of a query last, with any definitions that the statement gives them.
func (d *creation) addSelected(query ast.SelectStatement) (names ast.Columns, _ error) {
	plan, err := d.planner.Plan(d.ctx, tree.Copy(query))
	if err != nil {
		return nil, err
	}
	schema := plan.Schema(d.ctx)
	finder := fieldFinder{catalog: d.schema.catalog(), database: d.ctx.GetCurrentDatabase(), strict: settings.ModeOf(d.ctx.Session).Strict()}
	fields := finder.ofQuery(query)
	if len(fields) != len(schema) {
		fields = make([]field, len(schema))
	}
	for at, selected := range schema {
		if names.FindColumn(ast.NewColIdent(selected.Name)) >= 0 {
			return nil, sqlerr.DuplicateColumn.New(selected.Name)
		}
		names = append(names, ast.NewColIdent(selected.Name))
		c := d.column(selected.Name)
		if c == nil {
			c, err = d.selectedColumn(selected, fields[at])
			if err != nil {
				return nil, err
			}
		}
		d.columns = append(slices.DeleteFunc(d.columns, func(other *column) bool { return other == c }), c)
	}
	return names, nil
}

// selectedColumn returns the column that MySQL makes for one of a query, or refuses it.
func (d *creation) selectedColumn(selected *sql.Column, found field) (*column, error) {
	if checkColumnName(selected.Name) != nil {
		return nil, sqlerr.WrongColumn.New(selected.Name)
	}
	definition, known := found.column(selected.Type)
	if !known || found.name != "" && !strings.EqualFold(found.name, selected.Name) {
		return nil, supported.Refusal(fmt.Sprintf("inferring the type of column '%s', unless CREATE TABLE defines it before the SELECT,", selected.Name))
	}
	c := &column{Column: definition, from: -1, defined: true}
	c.Name = selected.Name
	if err := c.resolve(); err != nil {
		return nil, err
	}
	if c.Nullable || c.Default != "" || found.model != nil && !found.zeroDefault {
		return c, nil
	}
	return c, c.setZeroDefault(d.ctx)
}

func (d *creation) setOptions(options []*ast.TableOption) (err error) {
	var charset, collation string
	for _, option := range options {
		switch name := strings.ToUpper(option.Name); name {
		case "CHARACTER SET":
			charset = option.Value
		case "COLLATE":
			collation = option.Value
		case "COMMENT":
			d.table.Comment = option.Value
		case "AUTO_INCREMENT":
			d.autoIncrement, _ = strconv.ParseUint(option.Value, 10, 64) // One that is too large comes back as the largest.
		case "ENGINE":
			err = checkEngine(d.ctx, option.Value)
		default:
			if !slices.Contains(supported.StorageHints, name) {
				err = supported.Refusal("the table option " + name)
			}
		}
		if err != nil {
			return err
		}
	}
	d.table.Collation, err = collationOf(charset, collation, d.table.Collation)
	return err
}
