package value

import (
	"math"

	"github.com/dolthub/vitess/go/sqltypes"
)

// Origin is where a text comes from, which decides how MySQL warns if it is not the number that it is taken for.
type Origin uint8

const (
	// Ordinary is any text but those below.
	Ordinary Origin = iota
	// Literal is a text in the statement. If it is no DECIMAL at all, that is called a truncation.
	Literal
	// Lenient is a TEXT or BLOB column, or the result of COALESCE, GREATEST or LEAST. Any of them is
	// taken as an integer or a DOUBLE without a warning.
	Lenient
	// Variable is a user variable, which is taken as an integer without a warning.
	Variable
	// Padded is a CHAR or a BINARY column.
	Padded
	// ShortVarying is a VARCHAR or a VARBINARY column whose length MySQL keeps in one byte.
	ShortVarying
	// LongVarying is one whose length it keeps in two.
	LongVarying
)

// originOf returns the origin of the texts of a type that may be a column's.
func originOf(t Type) Origin {
	if t.Declared == nil {
		return Ordinary
	}
	switch t.Declared.Type() {
	case sqltypes.Text, sqltypes.Blob:
		return Lenient
	case sqltypes.Char, sqltypes.Binary:
		return Padded
	case sqltypes.VarChar, sqltypes.VarBinary:
		if t.Bytes() > math.MaxUint8 {
			return LongVarying
		}
		return ShortVarying
	}
	return Ordinary
}

// warnsOfRest reports whether MySQL warns of what is left of a text once an integer or a DOUBLE has
// been read from it. In a VARCHAR it miscounts, and overlooks twice as many bytes as hold the length.
func warnsOfRest(v Value, rest string) bool {
	switch {
	case blank(rest):
		return false
	case v.origin == ShortVarying:
		return len(v.collation.Encode(rest)) != 2
	case v.origin == LongVarying:
		return len(v.collation.Encode(rest)) != 4
	}
	return true
}

// warnsOfRestOfDecimal is warnsOfRest for a DECIMAL.
func warnsOfRestOfDecimal(v Value, rest string) bool {
	return !blank(rest) && v.origin != Ordinary && v.origin != Lenient && v.origin != Variable
}
