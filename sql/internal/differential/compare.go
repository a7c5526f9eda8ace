package differential

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// Mismatch is a way in which two answers differ.
type Mismatch struct {
	// Kind is what differs. Shrinking keeps it the same.
	Kind            string
	MySQL, Shardsql string
}

// compare returns nil if two answers agree in all that the statement determines.
func compare(s script.Statement, want, got answer) *Mismatch {
	if want.number() != got.number() {
		return &Mismatch{fmt.Sprintf("error %d, not %d", got.number(), want.number()), describe(want), describe(got)}
	}
	if want.err != nil {
		return nil
	}
	if !sameRows(s, want, got) {
		return &Mismatch{"rows", printRows(rowsOf(s, want)), printRows(rowsOf(s, got))}
	}
	for _, aspect := range []struct {
		kind string
		of   func(answer) string
	}{
		{"types", func(a answer) string { return printFields(a, typeOf) }},
		{"column names", func(a answer) string { return printFields(a, (*querypb.Field).GetName) }},
		{"affected rows", func(a answer) string { return strconv.FormatUint(a.RowsAffected, 10) }},
		{"insert ID", func(a answer) string { return strconv.FormatUint(a.InsertID, 10) }},
	} {
		if aspect.of(want) != aspect.of(got) && (aspect.kind != "affected rows" || !s.Uncounted) {
			return &Mismatch{aspect.kind, aspect.of(want), aspect.of(got)}
		}
	}
	return nil
}

// sameRows reports whether two answers both have rows, and those agree.
func sameRows(s script.Statement, a, b answer) bool {
	if a.err != nil || b.err != nil {
		return false
	}
	left, right := rowsOf(s, a), rowsOf(s, b)
	return slices.EqualFunc(left, right, row.equals) || s.Approximate && !s.Ordered && pairOff(left, right)
}

// pairOff reports whether each row of one list can be given an equal row of the other to itself.
// Sorting cannot decide that for approximate numbers, whose equality is not transitive, so this
// looks for a perfect matching by augmenting paths.
func pairOff(left, right []row) bool {
	if len(left) != len(right) {
		return false
	}
	// partners has, for each row on the right that is taken, the position of its row on the left.
	partners := map[int]int{}
	var place func(at int, tried []bool) bool
	place = func(at int, tried []bool) bool {
		for candidate := range right {
			if tried[candidate] || !left[at].equals(right[candidate]) {
				continue
			}
			tried[candidate] = true
			if rival, taken := partners[candidate]; !taken || place(rival, tried) {
				partners[candidate] = at
				return true
			}
		}
		return false
	}
	for at := range left {
		if !place(at, make([]bool, len(right))) {
			return false
		}
	}
	return true
}

// typeOf returns as much of a column's type as decides what a driver makes of its values.
// Widths are left out. The scale of a number or a time shows in the values.
func typeOf(f *querypb.Field) string {
	switch t := f.Type; {
	case t == sqltypes.Year:
		return "YEAR"
	case sqltypes.IsSigned(t):
		return "INTEGER"
	case sqltypes.IsUnsigned(t):
		return "UNSIGNED"
	case t == sqltypes.Timestamp:
		return "DATETIME"
	case t == sqltypes.Enum, t == sqltypes.Set, sqltypes.IsText(t), t == sqltypes.Blob, t == sqltypes.VarBinary, t == sqltypes.Binary:
		if f.Charset == mysql.CharacterSetBinary {
			return "BYTES"
		}
		return "TEXT"
	default:
		return t.String()
	}
}

type row []cell

func (r row) equals(other row) bool { return slices.EqualFunc(r, other, cell.equals) }

// cell is a value in the form in which it is compared.
type cell struct {
	null bool
	text string
	// approximate is set if number counts instead of text.
	approximate bool
	number      float64
}

func (c cell) equals(other cell) bool {
	if c.approximate && other.approximate {
		return math.Abs(c.number-other.number) <= 1e-9*max(1, math.Abs(c.number))
	}
	return c.null == other.null && c.text == other.text
}

func (c cell) String() string {
	if c.null {
		return "NULL"
	}
	quoted := strconv.Quote(c.text)
	if c.text == "" || c.text == "NULL" || strings.ContainsAny(quoted, ` ,;\`) {
		return quoted
	}
	return c.text
}

// rowsOf returns an answer's rows, sorted unless their order is determined.
func rowsOf(s script.Statement, a answer) []row {
	rows := make([]row, len(a.Rows))
	for i, values := range a.Rows {
		rows[i] = make(row, len(values))
		for j, v := range values {
			rows[i][j] = cellOf(s, v)
		}
	}
	if !s.Ordered {
		slices.SortFunc(rows, func(a, b row) int { return slices.CompareFunc(a, b, compareCells) })
	}
	return rows
}

// compareCells orders numbers by their exact values, since a sort needs a transitive order.
func compareCells(a, b cell) int {
	switch {
	case a.null && b.null:
		return 0
	case a.null:
		return -1
	case b.null:
		return 1
	case a.approximate && b.approximate:
		return cmp.Compare(a.number, b.number)
	}
	return strings.Compare(a.text, b.text)
}

func cellOf(s script.Statement, v sqltypes.Value) cell {
	c := cell{null: v.IsNull(), text: string(v.Raw())}
	if s.Approximate && v.IsFloat() {
		number, err := strconv.ParseFloat(c.text, 64)
		c.number, c.approximate = number, err == nil
	} else if s.Folded {
		c.text = fold(c.text)
	}
	return c
}

// fold removes case, accents and trailing spaces.
func fold(text string) string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(text))
	return strings.TrimRight(cases.Fold().String(bare), " ")
}

func describe(a answer) string {
	switch {
	case a.err != nil:
		return fmt.Sprintf("error %d: %s", a.err.Num, a.err.Message)
	case len(a.Fields) == 0:
		return fmt.Sprintf("OK, %d rows affected", a.RowsAffected)
	}
	return printRows(rowsOf(script.Statement{Ordered: true}, a))
}

func printRows(rows []row) string {
	if len(rows) == 0 {
		return "no rows"
	}
	lines := make([]string, len(rows))
	for i, r := range rows {
		texts := make([]string, len(r))
		for j, c := range r {
			texts[j] = c.String()
		}
		lines[i] = strings.Join(texts, ",")
	}
	return strings.Join(lines, "; ")
}

func printFields(a answer, of func(*querypb.Field) string) string {
	texts := make([]string, len(a.Fields))
	for i, f := range a.Fields {
		texts[i] = of(f)
	}
	return strings.Join(texts, ", ")
}
