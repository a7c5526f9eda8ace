package catalog

import (
	"context"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/supported"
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
	// System is set if the column only holds an expression for an index.
	System bool `json:",omitempty"`
}

// NewColumn returns the definition of a column, unless it could not be read back.
func NewColumn(from *sql.Column) (Column, error) {
	c := Column{
		Name: from.Name, Type: from.Type.String(), Comment: from.Comment, Extra: from.Extra,
		Default: from.Default.String(), Generated: from.Generated.String(), OnUpdate: from.OnUpdate.String(),
		Nullable: from.Nullable, AutoIncrement: from.AutoIncrement, Virtual: from.Virtual, Hidden: from.Hidden, System: from.HiddenSystem,
	}
	switch t := from.Type.(type) {
	case sql.EnumType:
		c.Type, c.Members = "enum", t.Values()
	case sql.SetType:
		c.Type, c.Members = "set", t.Values()
	case sql.SpatialColumnType:
		if srid, ok := t.GetSpatialTypeSRID(); ok {
			c.Type += fmt.Sprintf(" SRID %d", srid)
		}
	case sql.NullType:
		c.Type = "binary(0)" // as in MySQL, for CREATE TABLE ... SELECT NULL
	}
	if t, ok := from.Type.(sql.TypeWithCollation); ok {
		if c.Collation = CollationName(t.Collation()); Collation(c.Collation).Sorter() == nil {
			return c, supported.Refusal("collation " + c.Collation)
		}
	}
	if _, err := c.sqlType(); err != nil {
		return c, supported.Refusal(fmt.Sprintf("type %s, of column %s,", c.Type, c.Name))
	}
	for _, text := range []string{c.Default, c.Generated, c.OnUpdate} {
		if text != "" {
			if err := CheckExpression(text); err != nil {
				return c, err
			}
		}
	}
	return c, nil
}

// CheckExpression refuses an expression that the engine prints but cannot parse. Once
// stored, it would make its table unusable.
func CheckExpression(text string) error {
	if _, err := sqlparser.Parse("SELECT " + text); err != nil {
		return supported.Refusal("storing the expression " + text)
	}
	return nil
}

func (c Column) sqlType() (sql.Type, error) {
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
	t, err := planbuilder.ParseColumnTypeString(context.Background(), c.Type)
	if collated, ok := t.(sql.TypeWithCollation); ok && collated.Collation() != Collation(c.Collation) {
		return collated.WithNewCollation(Collation(c.Collation))
	}
	return t, err
}

func (c Column) resolve() (*sql.Column, error) {
	t, err := c.sqlType()
	return &sql.Column{
		Name: c.Name, Type: t, Comment: c.Comment, Extra: c.Extra,
		Default: expression(c.Default), Generated: expression(c.Generated), OnUpdate: expression(c.OnUpdate),
		Nullable: c.Nullable, AutoIncrement: c.AutoIncrement, Virtual: c.Virtual, Hidden: c.Hidden, HiddenSystem: c.System,
	}, err
}

func expression(text string) *sql.ColumnDefaultValue {
	if text == "" {
		return nil
	}
	return sql.NewUnresolvedColumnDefaultValue(text)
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
