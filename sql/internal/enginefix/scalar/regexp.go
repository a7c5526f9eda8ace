package scalar

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// MySQL's regular expressions are ICU's. They are translated to Go's where the two agree, or can
// be made to, and refused elsewhere.

const (
	lineEnds  = "\n\v\f\r\u0085\u2028\u2029"
	wordClass = `\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}`
	// spaceClass is Unicode's White_Space.
	spaceClass = `\t-\r\x{85}\p{Z}`
)

// classes is the members of each class of characters, as they go between brackets.
var classes = map[string]string{
	`\d`: `\p{Nd}`, `\w`: wordClass, `\s`: spaceClass,
	"[:digit:]": `\p{Nd}`, "[:alpha:]": `\p{L}\p{Nl}`, "[:alnum:]": `\p{L}\p{Nl}\p{Nd}`, "[:space:]": spaceClass,
	"[:upper:]": `\p{Lu}`, "[:lower:]": `\p{Ll}`, "[:punct:]": `\p{P}`, "[:blank:]": `\t\p{Zs}`,
}

// regexpToken is a token outside brackets, and classToken one within them.
var (
	regexpToken = regexp.MustCompile(`(?s)^(\\.|\(\?:|\[\^?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.)`)
	classToken  = regexp.MustCompile(`(?s)^(\\.|\[:[a-z]+:\]|&&|--|.)`)
	// plainEscape means the same to both.
	plainEscape = regexp.MustCompile("^\\\\[nrtf -/:-@\\[-`{-~]$")
)

// icuRegexp is a translated regular expression.
type icuRegexp struct {
	*regexp.Regexp
	source                   string
	folds, bounds, anchorEnd bool
}

type regexpFlags struct{ fold, dotAll, multiline bool }

func compileRegexp(source string, flags regexpFlags) (*icuRegexp, error) {
	if source == "" {
		return nil, sqlerr.RegexpArgument.New()
	}
	r := &icuRegexp{source: source, folds: flags.fold}
	translated, ok := r.translate(flags)
	if flags.fold {
		translated = "(?i)" + translated
	}
	var err error
	if r.Regexp, err = regexp.Compile(translated); err != nil || !ok {
		return nil, supported.Refusal(fmt.Sprintf("the regular expression '%.80s'", source))
	}
	return r, nil
}

func (r *icuRegexp) translate(flags regexpFlags) (_ string, ok bool) {
	var out strings.Builder
	repeatable := false
	for rest := r.source; rest != ""; {
		token := regexpToken.FindString(rest)
		rest = rest[len(token):]
		repeats := strings.ContainsAny(token[:1], "*+?{")
		if repeats && (!repeatable || token == "{") || token == "}" {
			return "", false
		}
		repeatable = !repeats && token[0] != '(' && !strings.Contains(`| ^ $ \b \B`, token) || token == " " || token == "b" || token == "B"
		switch {
		case token[0] == '[':
			var members string
			if members, rest, ok = translateClass(rest); !ok {
				return "", false
			}
			token += members + "]"
		case token == "." && flags.dotAll:
			token = `(?s:.)`
		case token == ".":
			token = "[^" + lineEnds + "]"
		case token == "^" && flags.multiline, token == "$" && flags.multiline:
			return "", false
		case token == "$":
			r.anchorEnd = true
		case token == `\b` || token == `\B`:
			r.bounds = true
		case classes[token] != "":
			token = "[" + classes[token] + "]"
		case classes[strings.ToLower(token)] != "":
			token = "[^" + classes[strings.ToLower(token)] + "]"
		case token[0] == '\\' && !plainEscape.MatchString(token):
			return "", false
		}
		out.WriteString(token)
	}
	return out.String(), true
}

// translateClass reads up to the bracket that ends a class.
func translateClass(text string) (members, rest string, ok bool) {
	var out strings.Builder
	for rest = text; rest != "" && text[0] != ':'; {
		token := classToken.FindString(rest)
		rest = rest[len(token):]
		switch {
		case token == "]":
			return out.String(), rest, out.Len() > 0
		case classes[token] != "":
			token = classes[token]
		case token[0] == '[' || token == "&&" || token == "--" || token[0] == '\\' && !plainEscape.MatchString(token):
			return "", "", false
		}
		out.WriteString(token)
	}
	return "", "", false
}

// check refuses a text on which Go and ICU might disagree. ICU lets $ match before a last line
// end, has words of any script, and may fold one character to several.
func (r *icuRegexp) check(text string) error {
	last, _ := utf8.DecodeLastRuneInString(text)
	expands := func(a, b string) bool {
		return strings.ContainsAny(a, "ßẞ") && (strings.ContainsAny(b, "sS") || strings.ContainsAny(b, "ßẞ") && a == r.source)
	}
	if r.anchorEnd && strings.ContainsRune(lineEnds, last) || r.bounds && !collation.IsASCII(text) ||
		r.folds && (expands(text, r.source) || expands(r.source, text)) {
		return supported.Refusal(fmt.Sprintf("the regular expression '%.80s' on the text '%.80s'", r.source, text))
	}
	return nil
}

// flagsOf reads the third argument of REGEXP_LIKE.
func flagsOf(b *binder, c *collation.Collation) regexpFlags {
	flags := regexpFlags{fold: !c.CaseSensitive()}
	if b.name != "REGEXP_LIKE" || len(b.args) < 3 {
		return flags
	}
	v, ok := b.args[2].known(b.Env)
	if !ok {
		b.refuse("a type of match that is not a constant")
	}
	if v.IsNull() {
		return flags
	}
	for _, letter := range v.String() {
		switch letter {
		case 'c', 'i':
			flags.fold = letter == 'i'
		case 'n':
			flags.dotAll = true
		case 'm':
			flags.multiline = true
		case 'u':
			b.refuse("the type of match 'u'")
		default:
			b.fail(sqlerr.WrongArguments, "regexp_like")
		}
	}
	return flags
}

// withRegexp binds a function of a text and a regular expression.
func withRegexp(b *binder, t value.Type, run func(e *value.Env, r *icuRegexp, text string, v []value.Value) value.Value) binding {
	x, y := b.args[0], b.args[1]
	if x.Binary() || x.Kind == value.KindBit {
		return b.refuse("a regular expression on binary strings")
	}
	common := b.operation().ComparedText(x.Type, y.Type)
	checkFit(b.Env, b.name, common, x, y)
	flags := flagsOf(b, common.Collation)
	var fixed *icuRegexp
	if v, ok := y.known(b.Env); ok && !v.IsNull() {
		fixed, _ = compileRegexp(v.String(), flags) // a fault is reported if there is a row
	}
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		r, err := fixed, error(nil)
		if r == nil && !v[1].IsNull() {
			r, err = compileRegexp(v[1].String(), flags)
		}
		if r == nil || v[0].IsNull() || v[len(v)-1].IsNull() {
			return e.Fail(err)
		}
		text := v[0].AsText()
		if err := r.check(text); err != nil {
			return e.Fail(err)
		}
		return run(e, r, text, v)
	})
}

func regexpLike(b *binder) binding {
	return withRegexp(b, value.BooleanType, func(_ *value.Env, r *icuRegexp, text string, _ []value.Value) value.Value {
		return value.Bool(r.MatchString(text))
	})
}

func regexpIndex(b *binder) binding {
	return withRegexp(b, lengthType, func(_ *value.Env, r *icuRegexp, text string, _ []value.Value) value.Value {
		if at := r.FindStringIndex(text); at != nil {
			return value.Int(utf8.RuneCountInString(text[:at[0]]) + 1)
		}
		return value.Int(0)
	})
}

func regexpSubstring(b *binder) binding {
	t := b.textOf(b.args[:2]...)
	return withRegexp(b, t, func(_ *value.Env, r *icuRegexp, text string, _ []value.Value) value.Value {
		if at := r.FindStringIndex(text); at != nil {
			return value.Text(text[at[0]:at[1]], t.Collation)
		}
		return value.Null
	})
}

// replacementToken is an escaped character, a group's number, or a dollar that is neither.
var replacementToken = regexp.MustCompile(`(?s)\\.?|\$\d*`)

// template translates ICU's replacement to Go's.
func (r *icuRegexp) template(e *value.Env, replacement string) string {
	return replacementToken.ReplaceAllStringFunc(replacement, func(token string) string {
		switch {
		case token[0] == '\\' && !strings.EqualFold(token, `\u`):
			return strings.ReplaceAll(token[1:], "$", "$$")
		case token[0] == '\\' || len(token) != 2:
			e.Fail(supported.Refusal(fmt.Sprintf("the replacement '%.80s'", replacement)))
		case int(token[1]-'0') > r.NumSubexp():
			e.Fail(sqlerr.RegexpIndex.New())
		}
		return "${" + token[1:] + "}"
	})
}

// regexpReplace refuses a pattern that matches nothing, after which ICU and Go go on differently.
func regexpReplace(b *binder) binding {
	if b.args[2].Binary() || b.args[2].Kind == value.KindBit {
		return b.refuse("a regular expression on binary strings")
	}
	t := withLength(b.textOf(b.args[:2]...), maxPacket)
	t.ASCII = false
	return withRegexp(b, t, func(e *value.Env, r *icuRegexp, text string, v []value.Value) value.Value {
		if text == "" || !r.MatchString(text) {
			return value.Text(text, t.Collation)
		}
		if r.MatchString("") || r.bounds && r.FindString(text) == "" {
			return e.Fail(supported.Refusal("replacing a regular expression that can match no characters"))
		}
		template := r.template(e, v[2].AsText())
		var out []byte
		copied := 0
		for _, match := range r.FindAllStringSubmatchIndex(text, -1) {
			out, copied = r.ExpandString(append(out, text[copied:match[0]]...), template, text, match), match[1]
			if !fitsPacket(e, "regexp_replace", len(out), 1) {
				return value.Null
			}
		}
		result, _ := t.Collation.Restrict(string(out) + text[copied:])
		return value.Text(result, t.Collation)
	})
}
