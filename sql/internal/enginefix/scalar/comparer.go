package scalar

import (
	"cmp"
	"math"
	"slices"

	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// comparer decides how an operator compares its operands: as which kind, in which collation, and
// with which constants converted beforehand. It reports errors to the Env.
type comparer struct {
	*value.Env
	// name is that of the operator.
	name string
}

func (r comparer) operation() value.Operation { return value.NewOperation(r.Env, r.name) }

// comparison returns how the two arguments are compared, having converted a constant among
// them as MySQL does.
func (r comparer) comparison(x, y *operand) value.Comparison {
	for _, pair := range [][2]*operand{{x, y}, {y, x}} {
		r.convertForColumn(*pair[0], pair[1])
		r.checkDate(*pair[0], pair[1])
		r.checkNumber(*pair[0], *pair[1])
	}
	r.checkConvertible(*x, *y)
	r.checkComparable([]operand{*x, *y})
	if x.Kind == value.KindJSON || y.Kind == value.KindJSON { // A value's type decides its place among documents.
		x.typed, y.typed = converted{*x}, converted{*y}
	}
	return r.operation().Comparison(x.Type, y.Type)
}

// convertForColumn converts a constant to the type of the column that it is compared with, if that is
// temporal, a YEAR or a BIGINT. So a DATE can equal 20240101, and a large BIGINT its digits in
// quotes and no other's.
func (r comparer) convertForColumn(column operand, o *operand) {
	if !column.column() || !o.constant || o.Kind == value.KindHex && o.Length == 0 {
		return
	}
	wide := column.Declared.Type() == sqltypes.Int64 || column.Declared.Type() == sqltypes.Uint64
	switch {
	case o.Kind == value.KindJSON:
		if v, ok := o.knownQuietly(r.Env); ok && wide && v.Root().Kind != value.JSONNumber {
			r.Fail(refusal("comparing a BIGINT column with a constant document that is not a number"))
		}
		if column.Kind == value.KindTime || column.Kind == value.KindYear { // MySQL may store the document's text in the column's type.
			r.Fail(refusal("comparing a column of type %s with a constant document", column.Kind))
		}
		return
	case column.Kind == value.KindTime && o.Kind == value.KindTime:
		if _, computed := o.expr.(*call); computed && o.Scale > column.Scale && !o.isCallOf("TIME", "CAST AS") { // MySQL may round it.
			r.Fail(refusal("comparing a TIME column with a computed constant of more precision"))
		}
		return
	case wide && !o.Kind.Integer():
	case column.Kind == value.KindYear, column.Kind == value.KindTime:
	case column.Kind.Dated() && o.Kind.Numeric():
	default:
		return
	}
	v, ok := o.known(r.Env)
	if !ok { // MySQL may convert it all the same.
		r.Fail(refusal("comparing a column of type %s with a constant that fails or warns", column.Kind))
	}
	if v.IsNull() || !ok {
		return
	}
	trial := r.Trial()
	stored := value.Column{Type: column.Type}.Assign(trial, v, 0)
	switch {
	case column.Kind == value.KindTime && trial.Timed(v).Kind().Dated():
		r.Fail(refusal("comparing a column of type TIME with a date"))
	case column.Kind == value.KindUint && o.Kind.Approximate() && r.Float(v) >= 1<<63 && r.name == "BETWEEN": // MySQL takes it as signed.
		r.Fail(refusal("a BIGINT UNSIGNED BETWEEN floats beyond BIGINT"))
	case trial.Err() == nil && (!wide || trial.Decimal(v).Cmp(trial.Decimal(stored)) == 0):
		o.replace(stored, column.Type)
	case wide && o.Kind == value.KindText && math.Abs(r.Quiet().Float(v)) >= 1<<63,
		column.Kind == value.KindYear && o.Kind != value.KindInt, column.Kind == value.KindTime,
		column.Kind.Dated() && (r.Float(v) > 100 || r.Strict() && r.Float(v) != 0):
		r.Fail(refusal("comparing a column of type %s with %.80s", column.Kind, o.expr))
	}
}

// textAsDate is the conversion that convertTextForDate adds. It prints as its argument.
var textAsDate = &supported.Function{Name: "TEXT AS DATE", Syntax: "?", Args: []supported.Arg{supported.Any}}

// convertTextForDate converts a text to the kind of the date that it is compared with, unless either
// is a constant. A text that is no date becomes the zero date.
func (r comparer) convertTextForDate(date operand, o *operand) {
	if !date.Kind.Dated() || o.Kind != value.KindText || date.constant || o.constant {
		return
	}
	r.operation().ComparedText(date.Type, o.Type)
	chosen := o.isConditional()
	converted, err := bindWith(r.Context(), textAsDate, func(*binder) binding {
		return strict(value.TemporalType(date.Kind, value.MaxFraction), func(e *value.Env, v []value.Value) value.Value {
			switch d := e.Dated(v[0], value.ZerosByMode); {
			case d.IsNull() && chosen:
				return e.Fail(errChosenNoDate())
			case date.Kind == value.KindDate:
				return value.Date(d.DateTime())
			default:
				return value.Moment(d.DateTime(), value.MaxFraction)
			}
		})
	}, o.expr)
	if err != nil {
		r.Fail(err)
		return
	}
	*o = operandOf(r.Context(), converted)
}

// operatorComparison is comparison for =, < and their like.
func (r comparer) operatorComparison(x, y *operand) value.Comparison {
	if x.Kind == value.KindDate || y.Kind == value.KindDate || value.ComparedAs(x.Kind, y.Kind) == value.KindDateTime {
		r.Fail(checkUse(asDate, r.name, *x, *y))
	}
	r.convertTextForDate(*x, y)
	r.convertTextForDate(*y, x)
	return r.comparison(x, y)
}

// checkDate reads a constant text that is compared with a date, and fails if it is not one.
func (r comparer) checkDate(date operand, o *operand) {
	if !date.Kind.Dated() || !o.Kind.Textual() {
		return
	}
	v, ok := o.knownQuietly(r.Env)
	if !ok {
		return
	}
	v = r.Quiet().Convert(v, o.Type)
	if r.Quiet().Dated(v, value.ZerosByMode).IsNull() {
		if r.Strict() { // The warning that comes first is then the error.
			r.Warn(sqlerr.IncorrectTemporal, date.Kind, v)
		}
		r.Fail(sqlerr.IncorrectConstant.New(date.Kind, v))
	}
	o.replace(value.Moment(r.Dated(v, value.ZerosByMode).DateTime(), value.MaxFraction), value.TemporalType(value.KindDateTime, value.MaxFraction))
}

// checkNumber fails a strict write, before it reads a row, if it compares an integer column with a
// constant text that is no number. For other numbers MySQL does that only in some clauses, so they are refused.
func (r comparer) checkNumber(column, o operand) {
	if !r.Strict() || !column.column() || !column.Kind.Numeric() || column.Kind == value.KindBit || o.Kind != value.KindText {
		return
	}
	v, ok := o.knownQuietly(r.Env)
	if !ok || v.IsNull() {
		return
	}
	if column.Kind.Integer() {
		r.Float(v)
		return
	}
	trial := r.Trial()
	trial.Convert(v, column.Type)
	if trial.Err() != nil {
		r.Fail(refusal("comparing a column of type %s with %.80s, which is no number, in a write,", column.Kind, o.expr))
	}
}

// checkConvertible fails if the texts have a constant that their common character set cannot hold.
func (r comparer) checkConvertible(texts ...operand) {
	if slices.ContainsFunc(texts, func(o operand) bool { return o.Kind.Numeric() || o.Kind.Dated() || o.Kind == value.KindJSON }) {
		return
	}
	checkFit(r.Env, r.name, value.NewOperation(r.Quiet(), r.name).CommonText(typesOf(texts...)...), texts...)
}

// prepare converts a constant to the form in which it is compared, so that this is done once.
func (r comparer) prepare(c value.Comparison, o *operand) {
	if v, ok := o.known(r.Env); ok && !v.IsNull() {
		trial := r.Trial()
		v = c.Operand(trial, v)
		if trial.Err() == nil {
			o.typed = &constant{v: v}
		}
	}
}

// jointKind returns the one kind in which all the operands are compared with each other.
func (r comparer) jointKind(operands ...operand) value.Kind {
	joint := operands[0].Kind
	for _, o := range operands {
		if o.Kind == value.KindJSON {
			r.Fail(refusal("JSON in %s", r.name))
		}
		if joint == value.KindNull {
			joint = o.Kind
		}
		if o.Kind != value.KindNull {
			joint = value.ComparedAs(joint, o.Kind)
		}
	}
	return cmp.Or(joint, value.KindText)
}

func (r comparer) jointComparison(operands ...operand) value.Comparison {
	r.checkJointlyComparable(operands)
	joint := r.jointKind(operands...)
	if joint.Numeric() {
		return value.Comparison{As: joint}
	}
	common := r.operation().ComparedText(typesOf(operands...)...)
	checkFit(r.Env, r.name, common, operands...)
	if joint != value.KindText {
		return value.Comparison{As: joint}
	}
	return value.Comparison{As: value.KindText, Collation: common.Collation}
}

// comparisonsWith returns how one operand is compared with each of others. Those that are
// compared as text share a collation.
func (r comparer) comparisonsWith(x operand, others []operand) []value.Comparison {
	r.checkJointlyComparable(append([]operand{x}, others...))
	if !x.Kind.Temporal() && x.Kind != value.KindNull && some(others, value.Kind.Temporal) {
		r.Fail(refusal("%s of text with dates or times", r.name))
	}
	if x.Kind.Dated() && conflict(r.Env, append([]operand{x}, others...)) { // MySQL may mind that, though it compares dates.
		r.Fail(refusal("%s of a date and texts whose collations conflict", r.name))
	}
	all := make([]value.Comparison, len(others))
	var text *value.Comparison
	for i, o := range others {
		all[i].As = value.ComparedAs(x.Kind, o.Kind)
		if all[i].As == value.KindJSON {
			trial := r.Trial()
			all[i] = value.NewOperation(trial, r.name).Comparison(x.Type, o.Type)
			if trial.Err() != nil { // MySQL may not mind that in a list.
				r.Fail(refusal("%s of JSON and text of a conflicting collation", r.name))
			}
		}
		if all[i].As != value.KindText {
			continue
		}
		if text == nil {
			operands := append([]operand{x}, others...)
			common := r.operation().ComparedText(typesOf(operands...)...)
			checkFit(r.Env, r.name, common, operands...)
			text = &value.Comparison{As: value.KindText, Collation: common.Collation}
		}
		all[i] = *text
	}
	return all
}

// conflict reports whether some operands have no collation in which they can be compared as text.
func conflict(e *value.Env, operands []operand) bool {
	quiet := e.Quiet()
	value.NewOperation(quiet, "").ComparedText(typesOf(operands...)...)
	return quiet.Err() != nil
}

// checkComparable refuses to compare a YEAR with a date, a BIT with text, or a number with no bytes.
func (r comparer) checkComparable(operands []operand) {
	for _, o := range operands[1:] {
		r.Fail(checkUse(useAs(value.ComparedAs(operands[0].Kind, o.Kind)), r.name, operands[0], o))
	}
	switch {
	case slices.ContainsFunc(operands, func(o operand) bool { return isGeometry(o.Type) }) &&
		slices.ContainsFunc(operands, func(o operand) bool { return !o.Binary() && o.Kind != value.KindNull }):
		r.Fail(refusal("comparing a geometry with a value that is not bytes"))
	case some(operands, kindIs(value.KindYear)) && some(operands, value.Kind.Temporal):
		r.Fail(refusal("comparing a YEAR with a date or a time"))
	case some(operands, kindIs(value.KindTime)) && slices.ContainsFunc(operands, operand.spellsTime): // MySQL compares them as latin1.
		r.Fail(refusal("comparing a TIME with NULLIF of a time"))
	case some(operands, kindIs(value.KindBit)) && some(operands, kindIs(value.KindText)):
		r.Fail(refusal("comparing a BIT with text"))
	case some(operands, value.Kind.Numeric) && slices.ContainsFunc(operands, func(o operand) bool { return o.Kind == value.KindHex && o.Length == 0 }):
		r.Fail(refusal("comparing a number with x''"))
	}
}

// checkJointlyComparable refuses to compare three or more values at once if one is temporal and another is a
// number, or one is a date and another a time.
func (r comparer) checkJointlyComparable(operands []operand) {
	r.checkComparable(operands)
	times, dates := some(operands, kindIs(value.KindTime)), some(operands, value.Kind.Dated)
	if times && dates || (times || dates) && (some(operands, value.Kind.Numeric) || some(operands, kindIs(value.KindHex))) {
		r.Fail(refusal("%s of dates or times with values of other types than text", r.name))
	}
	if dates && slices.ContainsFunc(operands, func(o operand) bool { return o.Kind == value.KindText && o.isCallOf("ADDTIME", "SUBTIME") }) {
		r.Fail(refusal("%s of a date and a text that has been moved by a time", r.name)) // That may be a time, which MySQL then reads as text.
	}
}
