package value

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/collation"
)

// JSONKind is a kind of JSON value. They are in the order in which MySQL sorts them.
type JSONKind uint8

// The kinds of JSON value.
const (
	JSONNull JSONKind = iota
	JSONNumber
	JSONString
	JSONObject
	JSONArray
	JSONBoolean
	JSONDate
	JSONTime
	JSONDateTime
)

// MaxJSONDepth is how deeply arrays and objects may nest.
const MaxJSONDepth = 100

// JSON is a document, or a part of one. It never changes, so documents share their parts.
type JSON struct {
	Kind JSONKind
	// Scalar is the value of any kind but null, an array or an object.
	Scalar Value
	// Items is the elements of an array, or the values of an object.
	Items []*JSON
	// Keys is those of an object: the shortest first, and then in order of their bytes.
	Keys []string
	// stored is the bytes that the document was read from, if it came from a table.
	stored string
}

// Array returns a JSON array.
func Array(items ...*JSON) *JSON { return &JSON{Kind: JSONArray, Items: items} }

// JSONText returns a JSON string.
func JSONText(text string) *JSON { return &JSON{Kind: JSONString, Scalar: Text(text, collation.JSON)} }

func compareKeys(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b)) }

// Object returns a JSON object. Of members with one key, the last counts.
func Object(keys []string, items []*JSON) *JSON {
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compareKeys(keys[a], keys[b]), b-a) })
	order = slices.CompactFunc(order, func(a, b int) bool { return keys[a] == keys[b] })
	object := &JSON{Kind: JSONObject, Keys: make([]string, len(order)), Items: make([]*JSON, len(order))}
	for i, at := range order {
		object.Keys[i], object.Items[i] = keys[at], items[at]
	}
	return object
}

// Find returns the position that a key has, or would have, in an object.
func (j *JSON) Find(key string) (at int, found bool) {
	return slices.BinarySearchFunc(j.Keys, key, compareKeys)
}

// Container reports whether j is an array or an object.
func (j *JSON) Container() bool { return j.Kind == JSONArray || j.Kind == JSONObject }

// Depth is 1 for a scalar or an empty container.
func (j *JSON) Depth() int {
	depth := 0
	for _, item := range j.Items {
		depth = max(depth, item.Depth())
	}
	return depth + 1
}

// TypeName returns what JSON_TYPE does.
func (j *JSON) TypeName() string {
	switch {
	case j.Kind != JSONNumber:
		return [...]string{"NULL", "", "STRING", "OBJECT", "ARRAY", "BOOLEAN", "DATE", "TIME", "DATETIME"}[j.Kind]
	case j.Scalar.kind == KindInt:
		return "INTEGER"
	case j.Scalar.kind == KindUint:
		return "UNSIGNED INTEGER"
	case j.Scalar.kind == KindDecimal:
		return "DECIMAL"
	}
	return "DOUBLE"
}

func jsonScalar(v Value) *JSON {
	switch v.kind {
	case KindYear:
		v = Uint(v.number)
	case KindFloat, KindDouble:
		v = Double(v.float())
	case KindDecimal:
		v = Decimal(v.decimal)
	case KindText, KindEnum:
		return JSONText(v.text)
	case KindDate:
		return &JSON{Kind: JSONDate, Scalar: v}
	case KindDateTime:
		return &JSON{Kind: JSONDateTime, Scalar: v.WithScale(MaxFraction)}
	case KindTime:
		return &JSON{Kind: JSONTime, Scalar: v.WithScale(MaxFraction)}
	}
	return &JSON{Kind: JSONNumber, Scalar: v}
}

// Root returns the document that a JSON value is.
func (v Value) Root() *JSON { return v.json }

// Compare returns -1, 0 or 1 as j sorts before, with or after other.
func (j *JSON) Compare(other *JSON) int {
	switch {
	case j.Kind != other.Kind:
		return cmp.Compare(j.Kind, other.Kind)
	case j.Kind == JSONArray:
		return slices.CompareFunc(j.Items, other.Items, (*JSON).Compare)
	case j.Kind == JSONObject:
		order := cmp.Compare(len(j.Keys), len(other.Keys))
		for i := 0; order == 0 && i < len(j.Keys); i++ {
			order = cmp.Or(strings.Compare(j.Keys[i], other.Keys[i]), j.Items[i].Compare(other.Items[i]))
		}
		return order
	case j.Kind == JSONNumber:
		return exactNumber(j.Scalar).Cmp(exactNumber(other.Scalar))
	case j.Kind == JSONString:
		return strings.Compare(j.Scalar.text, other.Scalar.text)
	}
	return cmp.Compare(int64(j.Scalar.number), int64(other.Scalar.number))
}

// String returns j as MySQL prints it.
func (j *JSON) String() string { return string(jsonPrinter{}.appendTo(nil, j)) }

// Pretty returns j as JSON_PRETTY does.
func (j *JSON) Pretty() string { return string(jsonPrinter{line: "\n"}.appendTo(nil, j)) }

// Stored returns j as a table holds it: JSON text, but for the scalars that text would lose
// the type of. A document that was read from a table gives the same bytes again, since a row's
// hash can be part of a key.
func (j *JSON) Stored() string {
	if j.stored != "" {
		return j.stored
	}
	return string(jsonPrinter{tagged: true}.appendTo(nil, j))
}

// storedTags is the letter that comes before the text of such a scalar, in quotes.
var storedTags = map[Kind]byte{KindUint: 'U', KindDecimal: 'N', KindDate: 'D', KindTime: 'T', KindDateTime: 'M'}

type jsonPrinter struct {
	tagged bool
	// line, unless empty, begins a new line at the present depth.
	line string
}

func (p jsonPrinter) appendTo(b []byte, j *JSON) []byte {
	if tag, ok := storedTags[j.Scalar.kind]; ok && p.tagged {
		return AppendJSONString(append(b, tag), j.Scalar.String())
	}
	switch j.Kind {
	case JSONNull:
		return append(b, "null"...)
	case JSONBoolean:
		return fmt.Append(b, j.Scalar.number != 0)
	case JSONNumber:
		text := j.Scalar.String()
		if j.Scalar.kind == KindDouble && !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return append(b, text...)
	case JSONArray:
		return append(p.appendItems(append(b, '['), j), ']')
	case JSONObject:
		return append(p.appendItems(append(b, '{'), j), '}')
	}
	return AppendJSONString(b, j.Scalar.String())
}

func (p jsonPrinter) appendItems(b []byte, j *JSON) []byte {
	if len(j.Items) == 0 {
		return b
	}
	inner, separator := p, ", "
	if p.line != "" {
		inner.line += "  "
		separator = "," + inner.line
	}
	b = append(b, inner.line...)
	for i, item := range j.Items {
		if i > 0 {
			b = append(b, separator...)
		}
		if j.Kind == JSONObject {
			b = append(AppendJSONString(b, j.Keys[i]), ": "...)
		}
		b = inner.appendTo(b, item)
	}
	return append(b, p.line...)
}

// A character of escaped is written as a backslash and the matching one of escapes.
const escaped, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`

// AppendJSONString appends text in quotes.
func AppendJSONString(b []byte, text string) []byte {
	b = append(b, '"')
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			b = append(b, c)
		} else if at := strings.IndexByte(escaped, c); at >= 0 {
			b = append(b, '\\', escapes[at])
		} else {
			b = fmt.Appendf(b, `\u%04x`, c)
		}
	}
	return append(b, '"')
}
