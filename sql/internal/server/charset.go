package server

import (
	"bytes"
	"unicode"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/settings"
)

// All text is UTF-8 within the frontend. It is converted as it comes and goes.

// decode returns a client's text in UTF-8. The other character sets are subsets of that.
func decode(s sql.Session, text string) string {
	if settings.ClientCharset(s) != sql.CharacterSet_latin1 {
		return text
	}
	decoded, _ := sql.CharacterSet_latin1.Encoder().Decode([]byte(text)) // Every byte is a character.
	return string(decoded)
}

// encode returns text in a character set, with a question mark for each character that it lacks.
func encode(text []byte, charset sql.CharacterSetID) []byte {
	var last rune
	switch charset {
	case sql.CharacterSet_latin1:
		return charset.Encoder().EncodeReplaceUnknown(text)
	case sql.CharacterSet_utf8mb3:
		last = 0xFFFF
	case sql.CharacterSet_ascii:
		last = unicode.MaxASCII
	default:
		return text
	}
	return bytes.Map(func(r rune) rune {
		if r > last {
			return '?'
		}
		return r
	}, text)
}

// resultCharset returns the character set in which a session gets values of a type.
func resultCharset(s sql.Session, t sql.Type) sql.CharacterSetID {
	if types.IsJSON(t) {
		return settings.ResultCharset(s, sql.CharacterSet_utf8mb4)
	}
	collated, text := t.(sql.TypeWithCollation)
	if !text || collated.Collation() == sql.Collation_binary {
		return sql.CharacterSet_binary
	}
	return settings.ResultCharset(s, collated.Collation().CharacterSet())
}

// encodeName is encode for a name or a message.
func encodeName(s sql.Session, name string) string {
	charset := settings.ResultCharset(s, sql.CharacterSet_utf8mb4)
	if charset == sql.CharacterSet_utf8mb4 {
		return name
	}
	return string(encode([]byte(name), charset))
}
