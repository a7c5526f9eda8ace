package write

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// loader is a LOAD DATA.
type loader struct {
	*inserter
	// fields is where each field of a line goes.
	fields []destination
	// line holds the fields that go to variables.
	line        sql.Row
	assignments []assignment
	collation   *collation.Collation
}

// destination is a column or, if it has a name, a user variable.
type destination struct {
	at       int
	variable string
}

func runLoad(s *statement, n *ast.Load) (result types.OkResult, err error) {
	l, err := newLoader(s, n)
	if err != nil {
		return result, err
	}
	format, err := formatOf(n)
	if err != nil {
		return result, err
	}
	file, err := s.ctx.LoadInfile(n.Infile)
	if err != nil {
		return result, err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	lines, skipped := &lineReader{fileFormat: format, in: bufio.NewReader(file)}, 0
	if n.IgnoreNum != nil {
		skipped, _ = strconv.Atoi(string(n.IgnoreNum.Val))
	}
	for ; err == nil && skipped > 0; skipped-- {
		err = lines.skip()
	}
	for err == nil {
		var fields []field
		fields, err = lines.next()
		if err == nil {
			err = cmp.Or(s.ctx.Err(), l.addLine(fields))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	result, err = l.finish(err, false)
	result.Info = s.info("Records: %d  Deleted: "+strconv.FormatUint(l.deleted, 10)+"  Skipped: %d", l.records, l.records-l.copied)
	return result, err
}

func newLoader(s *statement, n *ast.Load) (*loader, error) {
	t, err := s.tables.named(n.Table)
	if err != nil {
		return nil, err
	}
	isVariable := func(name ast.ColIdent) bool { return strings.HasPrefix(name.String(), "@") }
	var given []int
	if columns := slices.DeleteFunc(slices.Clone(n.Columns), isVariable); len(columns) > 0 || len(n.Columns) == 0 {
		given, err = t.listed(columns)
		if err != nil {
			return nil, err
		}
	}
	l := &loader{}
	for _, at := range given {
		l.fields = append(l.fields, destination{at: at})
	}
	for i, name := range n.Columns {
		if isVariable(name) {
			l.fields = slices.Insert(l.fields, i, destination{variable: name.Lowered()[1:]})
		}
	}
	l.collation, err = fileCollation(s.tables.catalog, n.Charset, t.table)
	if err != nil {
		return nil, err
	}
	l.line = make(sql.Row, len(l.fields))
	names := s.scope(t, t.table.Name, nil)
	names.other = l.variable
	l.assignments, err = t.compileAssignments(names, n.SetExprs)
	if err != nil {
		return nil, err
	}
	for _, a := range l.assignments {
		given = append(given, a.at)
	}
	l.inserter = newInserter(s, t, given, 0)
	l.replace, l.gapless = n.IgnoreOrReplace == ast.ReplaceStr, false
	return l, nil
}

// fileCollation returns that of a named character set, or else of the table's database.
func fileCollation(c *catalog.Catalog, charset string, table *catalog.Table) (_ *collation.Collation, err error) {
	id := catalog.Collation(c.Find(catalog.NameOf(table.Database, "")).Database.Collation)
	if charset != "" {
		id, err = settings.ParseCharset(charset)
	}
	if err == nil && !slices.Contains(supported.Charsets, id.CharacterSet().Name()) {
		err = supported.Refusal("loading a file in " + id.CharacterSet().Name())
	}
	return collation.Of(id), err
}

// variable returns what reads a user variable that a field is loaded into, or nil.
func (l *loader) variable(e ast.Expr) *slot {
	name, ok := e.(*ast.ColName)
	at := slices.IndexFunc(l.fields, func(to destination) bool { return ok && to.variable != "" && name.Name.EqualString("@"+to.variable) })
	if at < 0 {
		return nil
	}
	return &slot{row: &l.line, at: at, column: &sql.Column{Name: name.String(), Type: l.textType().SQL()}}
}

func (l *loader) textType() value.Type {
	return value.TextType(l.collation, value.Implicit, value.MaxLength)
}

func (l *loader) addLine(fields []field) error {
	env, row := l.env, l.newRow()
	for i, to := range l.fields {
		v := value.Null
		if i < len(fields) && !fields[i].null {
			v = l.decode(fields[i].text)
		}
		switch {
		case to.variable != "":
			l.line[i] = value.ToEngine(env, v, l.textType())
			env.Fail(l.ctx.SetUserVariable(l.ctx, to.variable, l.line[i], l.textType().SQL()))
		case l.columns[to.at].generated != nil:
		case i >= len(fields):
			env.Warn(sqlerr.TooFewFields, l.rowNumber())
			l.Fill(env, row, to.at, l.rowNumber())
		default:
			l.Set(env, row, to.at, v, l.rowNumber())
			if to.at != l.auto {
				l.Require(env, row, to.at, sqlerr.NullLoaded, l.rowNumber())
			}
		}
	}
	if len(fields) > len(l.fields) {
		env.Warn(sqlerr.TooManyFields, l.rowNumber())
	}
	l.assignAll(row)
	return l.add(row)
}

// decode returns a field as text, unless it is not valid in the file's character set.
func (l *loader) decode(data string) value.Value {
	if text, valid := l.collation.Decode(data); valid {
		return value.Text(text, l.collation)
	}
	return value.Bytes(data)
}

func (l *loader) assignAll(row sql.Row) {
	for _, a := range l.assignments {
		if a.value == nil {
			l.SetDefault(l.env, row, a.at, l.rowNumber())
		} else {
			l.set(row, a.at, a.value(l.env, row))
		}
	}
}
