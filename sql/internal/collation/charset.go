package collation

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
)

// Unicode reports whether c's character set is one of the two forms of UTF-8.
func (c *Collation) Unicode() bool {
	return c.charset == sql.CharacterSet_utf8mb4 || c.charset == sql.CharacterSet_utf8mb3
}

// MaxBytes returns how many bytes a character may take.
func (c *Collation) MaxBytes() int { return int(c.charset.MaxLength()) }

// IsASCII reports whether text is the same in every character set.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (c *Collation) holds(r rune) bool {
	switch {
	case r < utf8.RuneSelf || c.charset == sql.CharacterSet_utf8mb4:
		return true
	case c.charset == sql.CharacterSet_utf8mb3:
		return r <= 0xFFFF
	}
	_, ok := c.charset.Encoder().EncodeRune(utf8.AppendRune(nil, r))
	return ok
}

// Restrict replaces with '?' each character that c's character set lacks, and reports
// whether there was none.
func (c *Collation) Restrict(text string) (_ string, whole bool) {
	if c.charset == sql.CharacterSet_utf8mb4 || c.charset == sql.CharacterSet_binary || IsASCII(text) {
		return text, true
	}
	restricted := strings.Map(func(r rune) rune {
		if c.holds(r) {
			return r
		}
		return '?'
	}, text)
	return restricted, restricted == text
}

// Encode returns the bytes of a text in c's character set.
func (c *Collation) Encode(text string) string {
	if c.Unicode() || c.charset == sql.CharacterSet_binary || c.MaxBytes() == 1 && IsASCII(text) {
		return text
	}
	return string(c.charset.Encoder().EncodeReplaceUnknown([]byte(text)))
}

// Decode is the reverse of Encode. If the bytes are not valid, it returns the text that comes
// before the fault.
func (c *Collation) Decode(data string) (text string, valid bool) {
	switch {
	case c.charset == sql.CharacterSet_binary:
		return data, true
	case c.Unicode() || c.charset == sql.CharacterSet_ascii:
		for at := 0; at < len(data); {
			r, size := utf8.DecodeRuneInString(data[at:])
			if r == utf8.RuneError && size == 1 || !c.holds(r) {
				return data[:at], false
			}
			at += size
		}
		return data, true
	}
	decoded, valid := c.charset.Encoder().Decode([]byte(data))
	return string(decoded), valid
}

// Length returns how many characters a text has.
func (c *Collation) Length(text string) int {
	if c.charset == sql.CharacterSet_binary {
		return len(text)
	}
	return utf8.RuneCountInString(text)
}

// Offset returns the index in text at which n characters have passed, or its length.
func (c *Collation) Offset(text string, n int) int {
	if c.charset == sql.CharacterSet_binary || n >= len(text) {
		return min(n, len(text))
	}
	for at := range text {
		if n == 0 {
			return at
		}
		n--
	}
	return len(text)
}

// Upper returns text in upper case.
func (c *Collation) Upper(text string) string { return c.changeCase(text, c.upper) }

// Lower returns text in lower case.
func (c *Collation) Lower(text string) string { return c.changeCase(text, c.lower) }

func (c *Collation) changeCase(text string, t *table) string {
	if c.charset == sql.CharacterSet_binary {
		return text
	}
	return strings.Map(func(r rune) rune {
		changed := t.character(r)
		if !c.Unicode() && max(r, changed) > unicode.MaxLatin1 {
			return r
		}
		return changed
	}, text)
}
