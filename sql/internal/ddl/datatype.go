package ddl

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

var synonyms = map[string]string{
	"integer": "int", "dec": "decimal", "fixed": "decimal", "real": "double", "double precision": "double", "character": "char",
	"char varying": "varchar", "character varying": "varchar", "geomcollection": "geometrycollection",
}

// size returns a number of a type's definition or, if there is none, another.
func size(n *ast.SQLVal, otherwise int) int {
	if n == nil {
		return otherwise
	}
	parsed, _ := strconv.ParseInt(string(n.Val), 10, 33) // One that is too large comes back as the largest.
	return int(parsed)
}

// setType gives a column its type, in the one spelling that the catalog uses.
func setType(c *catalog.Column, t ast.ColumnType, tableCollation string) error {
	name := strings.ToLower(t.Type)
	if strings.HasPrefix(name, "n") { // It is NCHAR, NATIONAL VARCHAR or the like.
		name, t.Charset = "char", "utf8mb3"
		if strings.Contains(strings.ToLower(t.Type), "var") {
			name = "varchar"
		}
	}
	name = cmp.Or(synonyms[name], name)
	switch {
	case !slices.Contains(supported.ColumnTypes, strings.ToUpper(name)):
		return supported.Refusal("type " + name)
	case t.Charset != "" && !strings.HasSuffix(name, "char") && !strings.HasSuffix(name, "text") && name != "enum" && name != "set":
		return sqlerr.Syntax.New(name + " cannot have a character set")
	case bool(t.Zerofill):
		return supported.Refusal("ZEROFILL")
	case t.SRID != nil:
		c.Type = fmt.Sprintf("%s SRID %d", name, size(t.SRID, 0))
		return nil
	}
	switch name {
	case "bool", "boolean":
		c.Type = "tinyint(1)"
	case "tinyint", "smallint", "mediumint", "int", "bigint", "bit":
		return setInteger(c, name, t)
	case "decimal", "float", "double":
		c.Unsigned = bool(t.Unsigned)
		return setFraction(c, name, t)
	case "time", "datetime", "timestamp":
		digits := size(t.Length, 0)
		if digits > value.MaxFraction {
			return sqlerr.PrecisionTooLarge.New(digits, c.Name, value.MaxFraction)
		}
		c.Type = fmt.Sprintf("%s(%d)", name, digits)
	case "char", "varchar", "binary", "varbinary", "tinytext", "text", "mediumtext", "longtext",
		"tinyblob", "blob", "mediumblob", "longblob", "enum", "set":
		return setText(c, name, t, tableCollation)
	default:
		c.Type = name
	}
	return nil
}

func setInteger(c *catalog.Column, name string, t ast.ColumnType) error {
	const widestInteger, widestBit = 255, 64
	width := size(t.Length, 1)
	switch {
	case name == "bit" && width > widestBit:
		return sqlerr.WidthTooLarge.New(c.Name, widestBit)
	case name == "bit" && width == 0:
		return sqlerr.InvalidSize.New(c.Name)
	case width > widestInteger:
		return sqlerr.WidthTooLarge.New(c.Name, widestInteger)
	case name == "bit":
		c.Type = fmt.Sprintf("bit(%d)", width)
	case bool(t.Unsigned):
		c.Type = name + " unsigned"
	case name == "tinyint" && t.Length != nil && width == 1: // Drivers take this one width to mean a Boolean.
		c.Type = "tinyint(1)"
	default:
		c.Type = name
	}
	return nil
}

func setFraction(c *catalog.Column, name string, t ast.ColumnType) error {
	const floatBits, doubleBits = 24, 53
	precision, scale := size(t.Length, 0), size(t.Scale, 0)
	switch {
	case scale > value.MaxScale:
		return sqlerr.ScaleTooLarge.New(scale, c.Name)
	case name == "decimal" && precision > value.MaxPrecision:
		return sqlerr.PrecisionTooLarge.New(precision, c.Name, value.MaxPrecision)
	case scale > precision:
		return sqlerr.ScaleAbovePrecision.New(c.Name)
	case name == "decimal":
		c.Type = fmt.Sprintf("decimal(%d,%d)", cmp.Or(precision, 10), scale)
	case t.Scale != nil && (precision == 0 || precision > value.MaxPrecision):
		return supported.Refusal(fmt.Sprintf("%s with %d digits", strings.ToUpper(name), precision))
	case t.Scale != nil:
		c.Type = fmt.Sprintf("%s(%d,%d)", name, precision, scale)
	case precision > doubleBits:
		return sqlerr.WrongSpecifier.New(c.Name)
	case precision > floatBits:
		c.Type = "double"
	default:
		c.Type = name
	}
	return nil
}

func setText(c *catalog.Column, name string, t ast.ColumnType, tableCollation string) (err error) {
	if strings.Contains(name, "binary") || strings.Contains(name, "blob") {
		t.Charset = "binary"
	}
	c.Collation, err = collationOf(t.Charset, t.Collate, tableCollation)
	if err != nil {
		return err
	}
	charset := catalog.Collation(c.Collation).CharacterSet()
	if t.BinaryCollate && t.Collate == "" && charset != sql.CharacterSet_binary {
		c.Collation = charset.Name() + "_bin"
	}
	switch name {
	case "enum", "set":
		return setMembers(c, name, t.EnumValues)
	case "char", "binary":
		return setLength(c, false, size(t.Length, 1))
	case "varchar", "varbinary":
		if t.Length == nil {
			return sqlerr.Syntax.New(name + " needs a length")
		}
		return setLength(c, true, size(t.Length, 0))
	}
	c.SetBlob(cmp.Or(size(t.Length, 0)*widthOf(c.Collation), catalog.BlobBytes(name)))
	return nil
}

// widthOf returns the most bytes of a character.
func widthOf(collation string) int {
	return int(catalog.Collation(collation).CharacterSet().MaxLength())
}

func setLength(c *catalog.Column, varying bool, length int) error {
	most := math.MaxUint8
	if varying {
		most = math.MaxUint16 / widthOf(c.Collation)
	}
	if length > most {
		return sqlerr.ColumnTooLong.New(c.Name, most)
	}
	c.SetString(varying, length)
	return nil
}

func setMembers(c *catalog.Column, name string, members []string) error {
	const largestSet = 64
	switch {
	case c.Collation == "binary":
		return supported.Refusal("an ENUM or a SET of bytes")
	case name == "set" && len(members) > largestSet:
		return sqlerr.TooManyMembers.New(c.Name)
	}
	c.Type, c.Members = name, nil
	seen, compared := map[string]bool{}, collation.Of(catalog.Collation(c.Collation))
	for _, member := range members {
		member = strings.TrimRight(member, " ")
		key := string(value.AppendKey(nil, value.Text(member, compared)))
		switch {
		case seen[key]:
			return sqlerr.DuplicateMember.New(c.Name, member, strings.ToUpper(name))
		case name == "set" && strings.Contains(member, ","):
			return sqlerr.IllegalMember.New(member)
		case name == "set" && member == "":
			return supported.Refusal("an empty member of a SET")
		}
		seen[key], c.Members = true, append(c.Members, member)
	}
	return nil
}

// storedBytes returns the bytes that MySQL counts for a type, towards its limits on keys and rows.
func storedBytes(t sql.Type) int {
	described := value.TypeOf(t)
	switch kind := described.Kind; {
	case types.IsTextBlob(t), types.IsJSON(t), types.IsGeometry(t):
		return 10
	case kind == value.KindText:
		return described.Bytes()
	case kind == value.KindDecimal:
		return (described.Length*4 + 8) / 9
	case kind == value.KindInt, kind == value.KindUint:
		_, greatest := described.Range()
		return (len(greatest.String())*10/3 + 1) / 8
	case kind == value.KindYear, kind == value.KindEnum:
		return 1
	case kind == value.KindFloat, kind == value.KindDate:
		return 4
	}
	return 8
}
