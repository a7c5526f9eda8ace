package value

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// ErrDeepJSON is for a document that nests more than MaxJSONDepth deep.
var ErrDeepJSON = sqlerr.JSONTooDeep.New(MaxJSONDepth)

// ParseJSON reads a document, and keeps its integers exact.
func ParseJSON(text string) (*JSON, error) {
	return (&jsonParser{text: text, rest: text, depthLeft: MaxJSONDepth}).document()
}

// ParseStoredJSON is the reverse of JSON.Stored. Tables may hold documents of any depth.
func ParseStoredJSON(text string) (*JSON, error) {
	j, err := (&jsonParser{text: text, rest: text, depthLeft: math.MaxInt, tagged: true}).document()
	if err == nil {
		j.stored = text
	}
	return j, err
}

// ParseDocument is ParseJSON for a text value. Unless the fault is the text's depth or its
// character set, it fails with an error of the given kind, which says where the text is.
func ParseDocument(e *Env, v Value, invalid sqlerr.Kind, where string) *JSON {
	if v.collation == collation.Binary {
		e.Fail(sqlerr.BinaryJSON.New())
		return &JSON{}
	}
	j, err := ParseJSON(v.text)
	if err == nil {
		return j
	}
	if !errors.Is(err, ErrDeepJSON) {
		err = invalid.New(where, err)
	}
	e.Fail(err)
	return &JSON{}
}

// jsonParser keeps its first error. It then drops the rest of the text, so that every loop ends.
type jsonParser struct {
	text, rest string
	depthLeft  int
	tagged     bool
	err        error
}

func (p *jsonParser) document() (*JSON, error) {
	j := p.value()
	if p.skipSpaces() != "" {
		p.fail("something follows the document")
	}
	return j, p.err
}

func (p *jsonParser) fail(why string) *JSON {
	if p.err == nil {
		p.err = fmt.Errorf("%s at position %d", why, len(p.text)-len(p.rest))
	}
	p.rest = ""
	return &JSON{}
}

func (p *jsonParser) skipSpaces() string {
	p.rest = strings.TrimLeft(p.rest, " \t\n\r")
	return p.rest
}

func (p *jsonParser) take(token string) bool {
	var found bool
	p.rest, found = strings.CutPrefix(p.skipSpaces(), token)
	return found
}

func (p *jsonParser) value() *JSON {
	switch {
	case p.take(`"`):
		return JSONText(p.string())
	case p.take("{"):
		return Object(p.items("}"))
	case p.take("["):
		_, items := p.items("]")
		return Array(items...)
	case p.take("null"):
		return &JSON{}
	case p.take("true"):
		return &JSON{Kind: JSONBoolean, Scalar: Bool(true)}
	case p.take("false"):
		return &JSON{Kind: JSONBoolean, Scalar: Bool(false)}
	case p.tagged && len(p.rest) > 1 && p.rest[1] == '"':
		return p.taggedScalar()
	}
	return p.number()
}

func (p *jsonParser) items(end string) (keys []string, items []*JSON) {
	if p.depthLeft == 0 {
		p.err, p.rest = ErrDeepJSON, ""
	}
	p.depthLeft--
	defer func() { p.depthLeft++ }()
	for p.err == nil && !p.take(end) {
		if len(items) > 0 && !p.take(",") {
			p.fail("a comma or a " + end + " is missing")
		}
		if end == "}" {
			if !p.take(`"`) {
				p.fail("a member has no name")
			}
			keys = append(keys, p.string())
			if !p.take(":") {
				p.fail("a colon is missing")
			}
		}
		items = append(items, p.value())
	}
	return keys, items
}

// string reads what follows an opening quote.
func (p *jsonParser) string() string {
	var unescaped []byte
	for {
		end := strings.IndexFunc(p.rest, func(r rune) bool { return r == '"' || r == '\\' || r < ' ' })
		if end < 0 || p.rest[end] < ' ' {
			p.fail("a string has no end, or holds a control character")
			return ""
		}
		plain, last := p.rest[:end], p.rest[end] == '"'
		p.rest = p.rest[end+1:]
		if last {
			return string(unescaped) + plain
		}
		unescaped = utf8.AppendRune(append(unescaped, plain...), p.escape())
	}
}

// escape reads what follows a backslash.
func (p *jsonParser) escape() rune {
	if p.rest != "" {
		if at := strings.IndexByte(escapes+"/", p.rest[0]); at >= 0 {
			p.rest = p.rest[1:]
			return rune((escaped + "/")[at])
		}
	}
	r := p.codeUnit("u")
	if utf16.IsSurrogate(r) {
		r = utf16.DecodeRune(r, p.codeUnit(`\u`))
		if r == utf8.RuneError {
			p.fail("a surrogate pair is invalid")
		}
	}
	return r
}

func (p *jsonParser) codeUnit(prefix string) rune {
	if digits, ok := strings.CutPrefix(p.rest, prefix); ok && len(digits) >= 4 {
		if n, err := strconv.ParseUint(digits[:4], 16, 16); err == nil {
			p.rest = digits[4:]
			return rune(n)
		}
	}
	p.fail("an escape is invalid")
	return 0
}

func (p *jsonParser) number() *JSON {
	n := scanNumeral(p.rest)
	text := p.rest[:len(p.rest)-len(n.rest)]
	afterWhole, plain := strings.CutPrefix(strings.TrimPrefix(text, "-"), n.whole)
	if !plain || n.whole == "" || n.whole[0] == '0' && n.whole != "0" || n.fraction == "" && strings.HasPrefix(afterWhole, ".") {
		return p.fail("a value is invalid")
	}
	p.rest = n.rest
	if i, err := strconv.ParseInt(text, 10, 64); err == nil && i <= math.MaxUint32 {
		return jsonScalar(Int(i))
	}
	if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		return jsonScalar(Uint(u))
	}
	read := n.floatInDocument
	if p.tagged { // A stored number was printed so as to read back exactly.
		read = n.float
	}
	f, fits := read()
	if !fits {
		return p.fail("a number is too large")
	}
	return jsonScalar(Double(f))
}

func (p *jsonParser) taggedScalar() *JSON {
	tag := p.rest[0]
	p.rest = p.rest[2:]
	text := p.string()
	d, _ := ParseDecimal(text)
	var env Env // stored times have no zone, so no session is needed
	switch tag {
	case storedTags[KindUint]:
		n, _ := IntegerOf(d, true)
		return jsonScalar(n)
	case storedTags[KindDecimal]:
		return jsonScalar(Decimal(d))
	case storedTags[KindTime]:
		return jsonScalar(env.readTime(text).Value)
	case storedTags[KindDate], storedTags[KindDateTime]:
		return jsonScalar(env.readDateTime(text).Value)
	}
	return p.fail("a tag is unknown")
}
