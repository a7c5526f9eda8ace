package write

import (
	"fmt"
	"math"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/enginefix/query"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// MySQL has other code for copying a column into another than for storing the value of an expression.

// Copy is Set for the value of a column of some type.
func (r *Rules) Copy(env *value.Env, row sql.Row, at int, from value.Type, v value.Value, number int) {
	switch to := r.columns[at].Type; {
	case copiesBytes(from, to):
		v = r.Cut(env, at, v, number)
	case v.IsNull():
	case copiesAsPrinted(from, to):
		v = value.Text(v.AsText(), collation.Default)
	}
	r.Set(env, row, at, v, number)
}

// copiesAsPrinted reports whether a FLOAT goes into a TEXT or a BLOB. Any other text takes the digits of a DOUBLE.
func copiesAsPrinted(from, to value.Type) bool {
	return from.Kind == value.KindFloat && types.IsTextBlob(to.Declared)
}

// copiesBytes reports whether two types are VARCHARs that MySQL stores alike, but for their lengths.
func copiesBytes(from, to value.Type) bool {
	varying := func(t value.Type) bool {
		return t.Declared != nil && (t.Declared.Type() == sqltypes.VarChar || t.Declared.Type() == sqltypes.VarBinary)
	}
	return varying(from) && varying(to) && from.Collation == to.Collation && (from.Bytes() > math.MaxUint8) == (to.Bytes() > math.MaxUint8)
}

// Cut shortens a text to a column's length, as MySQL does when it copies the bytes of a like
// column. That gives another error than Set does, and gives it for spaces too.
func (r *Rules) Cut(env *value.Env, at int, v value.Value, number int) value.Value {
	if v.IsNull() {
		return v
	}
	c, text := &r.columns[at], v.String()
	end := c.Type.Collation.Offset(text, c.Type.Length)
	if end == len(text) {
		return v
	}
	env.Warn(sqlerr.Truncated, c.Name, number)
	return value.Text(text[:end], c.Type.Collation)
}

// CheckCopy refuses the pairs of types between which MySQL converts a column in one way and an
// expression in another. Which of them it takes a value for depends on its plan.
func CheckCopy(from, to value.Type) error {
	switch {
	case from.Kind == value.KindDate && to.Kind.Numeric(), from.Kind.Dated() && to.Kind == value.KindYear,
		from.Kind == value.KindBit && !to.Kind.Numeric(), from.Kind.Temporal() && to.Kind == value.KindBit,
		to.Kind == value.KindBit && !from.Kind.Integer() && from.Kind != value.KindNull && from.Kind != value.KindHex && from.Coercibility == value.Implicit,
		losesScale(from, to), skipsRounding(from, to),
		from.Kind == value.KindJSON && to.Kind != value.KindJSON && to.Kind != value.KindText && (!to.Kind.Numeric() || to.Kind == value.KindYear):
		return refuseCopy(from, to)
	}
	return nil
}

// checkCopyInRow is CheckCopy for a column that stands alone as a default, as a generated column or in
// VALUES. Those are given to Set, so it also refuses the pairs that Copy treats in its own way.
func checkCopyInRow(from, to value.Type) error {
	switch {
	case sameDeclaration(from, to):
		return nil
	case copiesAsPrinted(from, to), copiesBytes(from, to) && from.Length > to.Length:
		return refuseCopy(from, to)
	}
	return CheckCopy(from, to)
}

// checkComputed refuses the pairs of types between which MySQL converts the result of a function or
// a subquery in several ways, by the function or by its plan. Chosen is set if that may be the
// result of a choice, which MySQL may store by way of its text.
func checkComputed(from, to value.Type, chosen bool) error {
	switch {
	case from.Kind.Approximate() && from.Scale != value.Floating && to.Kind.Textual(), copiesAsPrinted(from, to),
		from.Kind == value.KindBit && to.Kind.Textual(), from.Kind == value.KindJSON && (to.Kind == value.KindYear || to.Kind == value.KindTime),
		chosen && readsOtherwiseAsText(from.Kind, to.Kind):
		return refuseCopy(from, to)
	}
	return nil
}

// readsOtherwiseAsText reports whether a value and its text are converted to a kind in different ways.
func readsOtherwiseAsText(from, to value.Kind) bool {
	return from.Temporal() && to.Numeric() || from == value.KindJSON && (to.Numeric() || to.Temporal()) ||
		from == value.KindDate && to == value.KindTime || from == value.KindTime && to.Dated()
}

// checkSelected is CheckCopy for a column of a query's result, which may be computed.
func checkSelected(from *sql.Column, of query.Provenance, to value.Type) error {
	err := CheckCopy(value.TypeOf(from.Type), to)
	if err == nil && of != query.Stored {
		err = checkComputed(value.TypeOf(from.Type), to, of == query.Chosen)
	}
	return err
}

// CheckSaved refuses the default or the generated expression of a table's column, if MySQL converts
// its value for that column in several ways.
func CheckSaved(ctx *sql.Context, table *catalog.Table, at int, text string) error {
	e, err := catalog.ParseExpression(text)
	if err != nil {
		return err
	}
	_, err = scope{table: table}.compileInRow(settings.WithDefaultCollation(ctx), e, value.TypeOf(table.Schema.Schema[at].Type))
	return err
}

func refuseCopy(from, to value.Type) error {
	return supported.Refusal(fmt.Sprintf("copying %s into %s without a CAST", from.SQL(), to.SQL()))
}

// skipsRounding reports whether MySQL may copy a FLOAT into a FLOAT(M,D), or a DOUBLE into a DOUBLE(M,D), as it is.
func skipsRounding(from, to value.Type) bool {
	return from.Kind.Approximate() && from.Kind == to.Kind && to.Length > 0 && (from.Length != to.Length || from.Scale != to.Scale)
}

// losesScale reports whether MySQL may copy a FLOAT(M,D) or a DOUBLE(M,D) into another type
// otherwise than as it is printed.
func losesScale(from, to value.Type) bool {
	return from.Kind.Approximate() && from.Length > 0 && !to.Kind.Numeric()
}
