package catalog

import (
	"context"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/value"
)

// Column defines a column. Its type and expressions are SQL text.
type Column struct {
	Name, Type string
	Collation  string `json:",omitempty"`
	// Members is those of an ENUM or a SET.
	Members                                  []string `json:",omitempty"`
	Default, Generated, OnUpdate             string   `json:",omitempty"`
	Comment, Extra                           string   `json:",omitempty"`
	Nullable, AutoIncrement, Virtual, Hidden bool     `json:",omitempty"`
	// NoDefault is set if DROP DEFAULT has taken even the default of NULL from a column that can hold it.
	NoDefault bool `json:",omitempty"`
	// UnlistedDefault is set for the empty default of a TEXT or a BLOB that a query has made. Writes use it, but nothing shows it.
	UnlistedDefault bool `json:",omitempty"`
	// Unsigned is set for a DECIMAL, a FLOAT or a DOUBLE that holds nothing below zero.
	Unsigned bool `json:",omitempty"`
	// ListedPrecision, unless zero, is what information_schema gives for a FLOAT or a DOUBLE that a query has made.
	ListedPrecision int `json:",omitempty"`
	// Materialized is set for a virtual column whose value in each row is right for any reader.
	Materialized bool `json:",omitempty"`
	// System is set if the column only holds an expression for an index.
	System bool `json:",omitempty"`
}

// SQLType returns the column's type as the engine takes it.
func (c Column) SQLType() (sql.Type, error) {
	switch c.Type {
	case "enum":
		return types.CreateEnumType(append([]string{}, c.Members...), Collation(c.Collation))
	case "set":
		return types.CreateSetType(append([]string{}, c.Members...), Collation(c.Collation))
	}
	for scale := range value.MaxFraction + 1 {
		if t := value.TimeType(scale); c.Type == t.String() || scale == 0 && c.Type == "time(0)" {
			return t, nil
		}
	}
	for _, plain := range []sql.NumberType{types.Float32, types.Float64} {
		var digits, scale int
		if _, err := fmt.Sscanf(c.Type, plain.String()+"(%d,%d)", &digits, &scale); err == nil {
			return value.ScaledFloatType(plain, digits, scale), nil
		}
	}
	t, err := planbuilder.ParseColumnTypeString(context.Background(), c.Type)
	if collated, ok := t.(sql.TypeWithCollation); ok && collated.Collation() != Collation(c.Collation) {
		return collated.WithNewCollation(Collation(c.Collation))
	}
	return t, err
}

// resolve leaves out all that only writes need. The engine computes a virtual column whose value may not be in the row.
func (c Column) resolve() (*sql.Column, error) {
	t, err := c.SQLType()
	column := &sql.Column{Name: c.Name, Type: t, Nullable: c.Nullable, AutoIncrement: c.AutoIncrement, HiddenSystem: c.System}
	column.Virtual = c.Virtual && !c.Materialized
	if c.Virtual {
		column.Generated = sql.NewUnresolvedColumnDefaultValue(c.Generated)
	}
	return column, err
}

// CollationName returns the name under which a collation is stored.
func CollationName(id sql.CollationID) string {
	if id == sql.Collation_Unspecified {
		id = sql.Collation_Default
	}
	return id.Name()
}

// Collation is the reverse of CollationName.
func Collation(name string) sql.CollationID {
	id, _ := sql.ParseCollation("", name, false)
	return id
}
