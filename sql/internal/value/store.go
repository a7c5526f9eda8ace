package value

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// Column is where a value is stored.
type Column struct {
	Name string
	// Type is as TypeOf gives it.
	Type Type
	// Unsigned is set for a DECIMAL, a FLOAT or a DOUBLE that holds nothing below zero.
	Unsigned bool
}

// Store returns v as a column holds it, in the engine's form. Where it has to change the
// value, it warns, naming the row of the statement. NULL stays NULL.
func (c Column) Store(e *Env, v Value, row int) any {
	if v.IsNull() {
		return nil
	}
	if declared := c.Type.Declared; declared.Type() == sqltypes.Geometry {
		geometry, _, err := declared.Convert(e.ctx, []byte(v.Encoded()))
		if err != nil {
			e.Fail(sqlerr.NotGeometry.New())
		}
		return geometry
	}
	return ToEngine(e, c.Assign(e, v, row), c.Type)
}

// Assign is Store that returns a Value. The value must not be NULL.
func (c Column) Assign(e *Env, v Value, row int) Value {
	a := assignment{e, c, row}
	if v.kind == KindJSON && c.Type.Kind == KindBit {
		return e.Fail(supported.Refusal("storing a document in a BIT"))
	}
	if v.kind == KindJSON && c.Type.Kind.Temporal() && !c.holdsMoment(e, v.json) {
		// MySQL's error, or its value, depends on the function that gave the document.
		return e.Fail(supported.Refusal(fmt.Sprintf("storing the document %.30s in a %s", v, c.Type.Kind)))
	}
	if v.kind == KindJSON && c.Type.Kind.Numeric() {
		v = e.jsonNumber(v.json, strings.ToUpper(c.Type.Declared.String()))
	}
	switch c.Type.Kind {
	case KindInt, KindUint:
		return a.integer(v)
	case KindYear:
		return a.year(v)
	case KindBit:
		return a.bit(v)
	case KindDecimal:
		return a.decimal(v)
	case KindFloat, KindDouble:
		return a.float(v)
	case KindEnum:
		return a.member(v)
	case KindDate, KindDateTime:
		return a.dated(v)
	case KindTime:
		return a.time(v)
	case KindJSON:
		return a.json(v)
	}
	return a.text(v)
}

// holdsMoment reports whether a document is a date or a time, or the text of one, that the column can hold.
func (c Column) holdsMoment(e *Env, j *JSON) bool {
	if j.Kind != JSONString && !j.Scalar.kind.Temporal() {
		return false
	}
	trial := e.Trial()
	c.Assign(trial, j.Scalar, 0)
	return trial.Err() == nil
}

// assignment is the conversion of one value for a column, in one row of a statement.
type assignment struct {
	env *Env
	Column
	row int
}

func (a assignment) outOfRange() { a.env.Warn(sqlerr.OutOfRange, a.Name, a.row) }

func (a assignment) truncated() { a.env.Warn(sqlerr.Truncated, a.Name, a.row) }

func (a assignment) incorrect(kind sqlerr.Kind, typeName string, v Value) {
	a.env.Warn(kind, typeName, strings.ToValidUTF8(v.String(), "?"), a.Name, a.row)
}

// tooLong gives the error of strict mode, or else the warning.
func (a assignment) tooLong(warn func()) {
	if a.env.Strict() {
		a.env.Warn(sqlerr.TooLong, a.Name, a.row)
	} else {
		warn()
	}
}

// wholeNumber rounds v to a BIGINT. Unlike Env.Integer, it reads all of a number in text.
// The caller is to call complain, unless the number is out of range.
func (a assignment) wholeNumber(v Value, unsigned bool) (n Value, fits bool, complain func()) {
	complain = func() {}
	switch {
	case v.kind.Approximate():
		n, fits = integerOfFloat(v.float(), unsigned)
	case v.kind == KindDecimal:
		n, fits = IntegerOf(v.decimal, unsigned)
		fits = fits && (!unsigned || !v.decimal.Negative)
	case v.kind == KindText:
		numeral := scanNumeral(v.text)
		d, _ := numeral.decimal()
		n, fits = IntegerOf(d, unsigned)
		if numeral.missing() {
			complain = func() { a.incorrect(sqlerr.WrongValue, "integer", v) }
		} else if !blank(numeral.rest) {
			complain = a.truncated
		}
	case v.kind == KindHex && len(v.text) > 8:
		n, _ = Signed(math.MaxUint64, false, unsigned)
	default:
		magnitude, negative := a.env.Integer(v).Magnitude()
		n, fits = Signed(magnitude, negative, unsigned)
	}
	return n, fits, complain
}

func (a assignment) integer(v Value) Value {
	n, fits, complain := a.wholeNumber(v, a.Type.Kind == KindUint)
	least, greatest := a.Type.Range()
	switch {
	case Compare(n, least) < 0:
		n, fits = least, false
	case Compare(n, greatest) > 0:
		n, fits = greatest, false
	}
	if fits {
		complain()
	} else {
		a.outOfRange()
	}
	return n
}

func (a assignment) year(v Value) Value {
	const first, last = 1901, 2155
	switch {
	case v.kind == KindTime: // MySQL reads it in one way from a column, and in another from an expression.
		return a.env.Fail(supported.Refusal("storing a TIME in a YEAR"))
	case v.kind.Dated():
		year, _, _ := a.env.Dated(v, AnyZeros).DateTime().Date()
		v = Int(year)
	case v.kind.Approximate():
		v = Double(math.Floor(v.float()))
	}
	n, fits, complain := a.wholeNumber(v, true)
	if !fits || n.number >= 100 && n.number < first || n.number > last {
		a.outOfRange()
		return Year(0)
	}
	complain()
	zeroIs2000 := v.kind == KindText && len(v.text) != len("0000") && !scanNumeral(v.text).missing()
	if n.number < 100 && (n.number != 0 || zeroIs2000) {
		return Year(FullYear(int(n.number)))
	}
	return Year(int(n.number))
}

func (a assignment) bit(v Value) Value {
	var n uint64
	var fits bool
	switch {
	case v.kind == KindDecimal:
		whole, isWhole := IntegerOf(v.decimal, true)
		if !isWhole || v.decimal.Negative {
			a.outOfRange()
		}
		n, fits = whole.number, true
	case v.kind.Approximate():
		n, fits = a.env.Bits(Double(math.Trunc(v.float()))), true
	case v.kind.Numeric() || v.kind == KindEnum:
		n, fits = v.number, true
	default:
		data := strings.TrimLeft(v.Encoded(), "\x00")
		n, fits = Hex(data).number, len(data) <= 8
	}
	if !fits || bits.Len64(n) > a.Type.Length {
		a.tooLong(a.outOfRange)
		n = math.MaxUint64 >> (64 - a.Type.Length)
	}
	return Bit(n, a.Type.Length)
}

func (a assignment) decimal(v Value) Value {
	switch {
	case v.kind == KindText:
		numeral := scanNumeral(v.text)
		d, fits := numeral.decimal()
		if numeral.missing() || (!fits || !blank(numeral.rest)) && a.env.Strict() {
			a.incorrect(sqlerr.WrongValue, "decimal", v)
		} else if !blank(numeral.rest) {
			a.truncated()
		}
		v = Decimal(d)
	case v.kind.Approximate():
		v = Decimal(a.env.Trial().Decimal(v)) // a number that is too large is reported below
	}
	d := a.env.Decimal(v)
	if a.Unsigned && d.Negative {
		a.outOfRange()
		d = a.env.Decimal(Int(0))
	}
	d, fits := Clamp(d, a.Type)
	if !fits {
		a.outOfRange()
	}
	return Decimal(d)
}

func (a assignment) float(v Value) Value {
	if v.kind == KindText {
		numeral := scanNumeral(v.text)
		f, fits := numeral.float()
		if !fits {
			a.outOfRange()
		} else if numeral.missing() || !blank(numeral.rest) {
			a.truncated()
		}
		v = Double(f)
	}
	f, least, greatest := a.env.Float(v), -math.MaxFloat64, math.MaxFloat64
	if a.Type.Kind == KindFloat {
		least, greatest = -math.MaxFloat32, math.MaxFloat32
	}
	if a.Type.Length > 0 { // It is FLOAT(M,D) or DOUBLE(M,D).
		unit := math.Pow10(a.Type.Scale)
		greatest = min(greatest, math.Pow10(a.Type.Length-a.Type.Scale)-1/unit)
		least = -greatest
		if whole := math.Floor(f); f >= 0 || !a.Unsigned {
			f = whole + math.RoundToEven((f-whole)*unit)/unit
		}
	}
	if a.Unsigned {
		least = 0
	}
	if f < least || f > greatest {
		a.outOfRange()
		f = min(max(f, least), greatest)
	}
	return a.env.Convert(Double(f), a.Type)
}

func (a assignment) text(v Value) Value {
	if v.kind == KindYear && v.number == 0 { // MySQL may store 0 in place of 0000.
		return a.env.Fail(supported.Refusal("copying the year 0000 into text without a CAST"))
	}
	if v.kind == KindFloat {
		v = Double(v.float())
	}
	if v.kind == KindDecimal { // It is stored with the digits that it has, not those that it shows.
		v = Decimal(v.decimal)
	}
	c, wire := a.Type.Collation, a.Type.Declared.Type()
	text, whole := Recode(v, a.Type.Collation)
	if v.kind.Approximate() && wire != sqltypes.Text && wire != sqltypes.Blob { // Only the column's width limits its digits.
		text = v.String()
	}
	if !whole {
		a.incorrect(sqlerr.WrongValue, "string", v)
	}
	end := c.Offset(text, a.Type.Length)
	if wire == sqltypes.Text && c.Unicode() { // whose limit is in bytes
		end = min(len(text), int(a.Type.Declared.(sql.StringType).MaxByteLength()))
		end = len(strings.ToValidUTF8(text[:end], ""))
	}
	if end < len(text) {
		fits := c != collation.Binary && strings.TrimLeft(text[end:], " ") == ""
		text = text[:end]
		if v.kind.Approximate() {
			text, fits = formatWithin(v, a.Type.Length)
			// MySQL finds room for only some exponents, and may store 0 for a fraction that has no room.
			if fits && strings.Contains(text, "e") || !fits && math.Abs(v.float()) < 1 {
				return a.env.Fail(supported.Refusal("shortening a number to an exponent or to zero, to store it as text,"))
			}
		}
		if !fits {
			a.tooLong(a.truncated)
		}
	}
	switch wire {
	case sqltypes.Char:
		text = strings.TrimRight(text, " ")
	case sqltypes.Binary:
		text += strings.Repeat("\x00", a.Type.Length-len(text))
	}
	return Text(text, c)
}

func findMember(members []string, c *collation.Collation, text string) int {
	if at := slices.Index(members, text); at >= 0 {
		return at
	}
	return slices.IndexFunc(members, func(m string) bool { return c.Compare(m, text) == 0 })
}

// setBits returns the number of a SET that a text lists the members of.
func setBits(members []string, c *collation.Collation, text string) (n uint64, known bool) {
	known = true
	text = strings.TrimRight(text, " ")
	if text == "" {
		return 0, known
	}
	for name := range strings.SplitSeq(text, ",") {
		if at := findMember(members, c, name); at >= 0 {
			n |= 1 << at
		} else {
			known = false
		}
	}
	return n, known
}

// memberNumber reads a text as the number of an ENUM or a SET.
func memberNumber(text string, isEnum bool) (_ uint64, ok bool) {
	longest := len("+18446744073709551615")
	if isEnum {
		text, longest = strings.TrimRight(text, " "), len("65535")
	}
	digits, sign := strings.TrimLeft(text, " \t"), "+"
	if strings.TrimRight(digits, "0") == "-" {
		sign = "-"
	}
	number, err := strconv.ParseUint(strings.TrimPrefix(digits, sign), 10, 64)
	return number, err == nil && len(text) <= longest
}

// member takes text as a label or, failing that, as a number.
func (a assignment) member(v Value) Value {
	var n, greatest uint64
	var known bool
	text, valid := Recode(v, a.Type.Collation)
	enum, isEnum := a.Type.Declared.(sql.EnumType)
	if isEnum {
		at := findMember(enum.Values(), a.Type.Collation, strings.TrimRight(text, " "))
		n, known, greatest = uint64(at+1), at >= 0, uint64(enum.NumberOfElements())
	} else {
		members := a.Type.Declared.(sql.SetType).Values()
		n, known = setBits(members, a.Type.Collation, text)
		known = known && (text == "" || !blank(text))
		greatest = math.MaxUint64 >> (64 - len(members))
	}
	if !valid && v.collation == collation.Binary && text != "" { // MySQL may take the part before the invalid bytes for a member.
		return a.env.Fail(supported.Refusal("storing text that its character set cannot hold in an ENUM or a SET"))
	}
	known = known && valid
	if v.kind.Numeric() {
		if v.kind == KindDecimal || v.kind.Approximate() {
			v = Double(math.Trunc(a.env.Float(v)))
		}
		n = a.env.Bits(v)
		known = n <= greatest && (n > 0 || !isEnum)
	} else if number, ok := memberNumber(text, isEnum); !known && ok && number <= greatest {
		n, known = number, true
	}
	if !known && (!isEnum || !v.invalid) {
		a.truncated()
		n &= greatest
		if isEnum {
			n = 0
		}
	}
	return member(a.Type, Uint(n))
}

// lastTimestamp is the greatest TIMESTAMP, counted from 1970.
const lastTimestamp = (math.MaxInt32+1)*Second - 1

func (a assignment) dated(v Value) Value {
	r := a.env.read(v, false)
	if r.kind == KindTime {
		r.Value = a.env.Dated(r.Value, AnyZeros)
	}
	d, fits := r.DateTime().Round(a.Type.Scale)
	if !d.Complete() && d.Clock().Truncate(0) != r.DateTime().Clock().Truncate(0) { // MySQL cannot carry a second in such a date.
		fits = false
	}
	valid := !r.IsNull() && fits && a.env.Accepts(d, ZerosByMode)
	if a.Type.Declared.Type() == sqltypes.Timestamp && d != 0 {
		sinceEpoch := d.Elapsed() - UnixDays*Day - a.env.Zone()
		valid = valid && d.Complete() && sinceEpoch >= Second && sinceEpoch <= lastTimestamp
	}
	if !valid {
		d = 0
	}
	if !valid || r.lossy {
		a.badTemporal(v)
	}
	if a.Type.Kind == KindDate {
		return Date(d)
	}
	return Moment(d, a.Type.Scale)
}

func (a assignment) badTemporal(v Value) {
	if a.env.Strict() {
		name, _, _ := strings.Cut(a.Type.Declared.String(), "(")
		a.incorrect(sqlerr.WrongTemporal, strings.Replace(name, "timestamp", "datetime", 1), v)
	} else {
		a.truncated()
	}
}

func (a assignment) time(v Value) Value {
	if v.kind == KindText && strings.ContainsAny(v.text, "eE") && blank(scanNumeral(v.text).rest) {
		return a.env.Fail(supported.Refusal("a time with an exponent"))
	}
	r := a.env.read(v, true)
	empty := (v.kind == KindText || v.kind == KindEnum) && blank(strings.Replace(v.text, "-", "", 1))
	if (r.IsNull() || r.lossy) && !empty {
		a.badTemporal(v)
	}
	if r.IsNull() && v.kind.Numeric() && math.Abs(a.env.Float(v)) > 8385959 {
		r = clampTime(MaxTime, a.env.Float(v) < 0, 0)
	}
	return Duration(r.Time().Round(a.Type.Scale), a.Type.Scale)
}

func (a assignment) json(v Value) Value {
	where := "in the value for column '" + a.Name + "'"
	switch {
	case v.kind == KindJSON:
		return v
	case v.kind.Textual():
		return Doc(ParseDocument(a.env, v, sqlerr.InvalidJSON, where))
	}
	return a.env.Fail(sqlerr.InvalidJSON.New(where, "not a JSON text, may need CAST"))
}
