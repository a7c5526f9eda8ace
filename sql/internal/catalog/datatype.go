package catalog

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/value"
)

// blobSizes is the prefixes of TEXT and BLOB, and the most bytes of each.
var blobSizes = []struct {
	prefix string
	bytes  int
}{{"tiny", math.MaxUint8}, {"", math.MaxUint16}, {"medium", 1<<24 - 1}, {"long", math.MaxUint32}}

// BlobBytes returns the most bytes of a kind of TEXT or BLOB, given its name.
func BlobBytes(name string) int {
	for _, blob := range blobSizes {
		if strings.HasPrefix(name, blob.prefix+"text") || strings.HasPrefix(name, blob.prefix+"blob") {
			return blob.bytes
		}
	}
	return 0
}

// SetBlob gives a column, whose collation is set, the least TEXT or BLOB that holds so many bytes.
func (c *Column) SetBlob(bytes int) {
	prefix := "long"
	for _, blob := range slices.Backward(blobSizes) {
		if bytes <= blob.bytes {
			prefix = blob.prefix
		}
	}
	c.Type = prefix + "text COLLATE " + c.Collation
	if c.Collation == "binary" {
		c.Type = prefix + "blob"
	}
}

// SetString gives a column, whose collation is set, a CHAR, a VARCHAR, a BINARY or a VARBINARY.
func (c *Column) SetString(varying bool, length int) {
	c.Type = fmt.Sprintf("char(%d) COLLATE %s", length, c.Collation)
	if c.Collation == "binary" {
		c.Type = fmt.Sprintf("binary(%d)", length)
	}
	if varying {
		c.Type = "var" + c.Type
	}
}

// SetType gives a column the type of an expression's values.
func (c *Column) SetType(t sql.Type) {
	described := value.TypeOf(t)
	c.Type, c.Collation = t.String(), ""
	if collated, ok := t.(sql.TypeWithCollation); ok {
		c.Collation = CollationName(collated.Collation())
	}
	switch declared := t.(type) {
	case sql.EnumType:
		c.Type, c.Members = "enum", declared.Values()
	case sql.SetType:
		c.Type, c.Members = "set", declared.Values()
	case sql.StringType:
		if types.IsTextBlob(t) {
			c.SetBlob(int(declared.MaxByteLength()))
		} else {
			c.SetString(t.Type() != sqltypes.Char && t.Type() != sqltypes.Binary, described.Length)
		}
	case sql.NullType:
		c.Type, c.Collation = "varbinary(0)", "binary"
	case types.TimeType:
		c.Type = fmt.Sprintf("time(%d)", described.Scale)
	}
}

// LongestValue returns the most characters of a value of an ENUM or a SET.
func (c Column) LongestValue() (characters int) {
	if c.Type == "set" {
		return utf8.RuneCountInString(strings.Join(c.Members, ","))
	}
	for _, member := range c.Members {
		characters = max(characters, utf8.RuneCountInString(member))
	}
	return characters
}
