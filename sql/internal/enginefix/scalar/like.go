package scalar

import (
	"strings"
	"unicode/utf8"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var patterns = map[string]builder{
	"LIKE":           like,
	"LIKE ESCAPE":    like,
	"REGEXP":         regexpLike,
	"REGEXP_LIKE":    regexpLike,
	"REGEXP_INSTR":   regexpIndex,
	"REGEXP_SUBSTR":  regexpSubstring,
	"REGEXP_REPLACE": regexpReplace,
}

// The elements of a pattern that are not characters.
const (
	anyCharacter rune = -1 - iota
	anyText
)

// likePattern is characters and wildcards.
type likePattern struct {
	collation *collation.Collation
	elements  []rune
}

// next returns the first character of a text that is not empty, and its size.
func (p likePattern) next(text string) (rune, int) {
	if p.collation == collation.Binary {
		return rune(text[0]), 1
	}
	return utf8.DecodeRuneInString(text)
}

func compileLike(c *collation.Collation, text string, escape rune) likePattern {
	p := likePattern{collation: c}
	for text != "" {
		r, size := p.next(text)
		text = text[size:]
		switch {
		case r == '%':
			r = anyText
		case r == escape && text != "":
			r, size = p.next(text)
			text = text[size:]
		case r == '_':
			r = anyCharacter
		}
		p.elements = append(p.elements, r)
	}
	return p
}

// matches goes back only to the latest %, which is enough, and keeps the time polynomial.
func (p likePattern) matches(e *value.Env, text string) bool {
	rest := p.elements
	var retry []rune
	var retryText string
	canRetry := false
	for step := 0; !stopped(e, step); step++ {
		if len(rest) > 0 && rest[0] == anyText {
			rest = rest[1:]
			if len(rest) == 0 {
				return true
			}
			retry, retryText, canRetry = rest, text, true
			continue
		}
		if text == "" {
			return len(rest) == 0
		}
		r, size := p.next(text)
		switch {
		case len(rest) > 0 && (rest[0] == anyCharacter || p.collation.SameCharacter(r, rest[0])):
			rest, text = rest[1:], text[size:]
		case !canRetry:
			return false
		default:
			_, size = p.next(retryText)
			retryText = retryText[size:]
			rest, text = retry, retryText
		}
	}
	return false
}

// escapeOf returns the character that makes the next one of a pattern plain.
func escapeOf(b *binder) rune {
	if len(b.args) < 3 {
		return '\\'
	}
	v, ok := b.args[2].known(b.Env)
	characters := []rune(v.String())
	switch {
	case ok && v.IsNull():
		return '\\'
	case !ok || len(characters) > 1:
		b.fail(sqlerr.WrongArguments, "ESCAPE")
	case len(characters) == 1 && (characters[0] >= utf8.RuneSelf || strings.ContainsRune("%_", characters[0])):
		b.refuse("ESCAPE '%s'", v)
	case len(characters) == 1:
		return characters[0]
	}
	return 0 // MySQL takes an empty ESCAPE for the zero byte.
}

// constantPattern returns the pattern of a LIKE, if that is a constant.
func constantPattern(b *binder, c *collation.Collation) (_ likePattern, ok bool) {
	v, ok := b.args[1].known(b.Env)
	if !ok || v.IsNull() || !value.Fits(v, c) {
		return likePattern{}, false
	}
	return compileLike(c, b.Text(v, c), escapeOf(b)), true
}

func like(b *binder) binding {
	c, escape := commonCollation(b), escapeOf(b)
	fixed, isFixed := constantPattern(b, c)
	return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
		text, pattern := f.eval(args[0]), fixed
		if text.IsNull() {
			return text
		}
		if !isFixed {
			v := f.eval(args[1])
			if v.IsNull() {
				return v
			}
			pattern = compileLike(c, f.Text(v, c), escape)
		}
		return value.Bool(pattern.matches(f.Env, f.Text(text, c)))
	}}
}
