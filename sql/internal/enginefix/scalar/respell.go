package scalar

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

// temporalLiterals is the usual form of each literal that a type's name comes before.
var temporalLiterals = map[string]*regexp.Regexp{
	"DATE":      regexp.MustCompile(`^.(\d{4}-\d\d?-\d\d?).$`),
	"TIME":      regexp.MustCompile(`^.-?[0-7]?\d?\d:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?.$`),
	"TIMESTAMP": regexp.MustCompile(`^.(\d{4}-\d\d?-\d\d?)[ T]([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?.$`),
}

// Respell edits the first statement in a text where the parser would misread it, or fail on a
// common form. A second call changes nothing.
func Respell(text string, ansiQuotes bool) (string, error) {
	text, err := respellWrite(text, ansiQuotes)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	r, copied := respeller{ansiQuotes: ansiQuotes}, 0
	for at := 0; at < len(text) && text[at] != ';'; {
		end := at + tokenLength(text[at:], ansiQuotes)
		token := text[at:end]
		spelled, err := r.spell(token, text[end:])
		if err != nil {
			return "", err
		}
		if spelled != token {
			out.WriteString(text[copied:at])
			out.WriteString(spelled)
			copied = end
		}
		r.pass(token)
		at = end
	}
	if copied == 0 {
		return text, nil
	}
	return out.String() + text[copied:], nil
}

// respeller is what has come before a token.
type respeller struct {
	ansiQuotes bool
	// previous and earlier are the last two tokens that are not spaces.
	previous, earlier string
	// callers is the token before each bracket that is open.
	callers []string
}

func (r *respeller) pass(token string) {
	switch {
	case token[0] <= ' ':
		return
	case token == "(":
		r.callers = append(r.callers, r.previous)
	case token == ")" && len(r.callers) > 0:
		r.callers = r.callers[:len(r.callers)-1]
	case isOneOf(token, "SELECT") && len(r.callers) > 0: // whose FROM is its own
		r.callers[len(r.callers)-1] = token
	}
	r.previous, r.earlier = token, r.previous
}

func isOneOf(token string, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(token) && strings.EqualFold(word, token) })
}

func (r *respeller) within(functions ...string) bool {
	return len(r.callers) > 0 && isOneOf(r.callers[len(r.callers)-1], functions...)
}

var negativeInteger = regexp.MustCompile(`^\s*-\s*\d+($|[^\w.])`)

// expectsOperand reports whether a sign that comes next is that of one operand, and not between two.
func (r *respeller) expectsOperand() bool {
	return len(r.previous) == 1 && strings.Contains("(,=<>+-*/%&|^~!", r.previous) ||
		isOneOf(r.previous, "SELECT", "DISTINCT", "WHEN", "THEN", "ELSE", "CASE", "DIV", "MOD")
}

// spell returns a token as the parser must see it.
func (r *respeller) spell(token, rest string) (string, error) {
	switch first := token[0]; {
	case first == '\'' || first == '"' && !r.ansiQuotes:
		return respellString(r.previous, token)
	case token == "-" && r.expectsOperand() && negativeInteger.MatchString(rest): // The parser would drop both signs.
		return "", supported.Refusal("a minus sign before a negative integer, without brackets,")
	case (token == "-" || token == "/") && strings.HasPrefix(rest, token): // which would begin a comment
		return token + " ", nil
	case !inWord(first):
	case first == '0' && len(token) > 2 && token[1] == 'b' && strings.Trim(token[2:], "01") == "":
		return "b'" + token[2:] + "'", nil
	case first <= '9':
	case isOneOf(token, "SHARE") && isOneOf(r.previous, "FOR"):
		return "UPDATE OF " + tree.ShareMarker, nil
	case isOneOf(token, "OF") && isOneOf(r.previous, "SHARE") && isOneOf(r.earlier, "FOR"):
		return ",", nil
	case isOneOf(token, "N") && strings.HasPrefix(rest, "'"):
		return "_utf8mb3", nil
	case isOneOf(token, "FROM", "FOR") && r.within("SUBSTRING", "SUBSTR"):
		return ",", nil
	case isOneOf(token, "FROM") && r.within("TRIM") && isOneOf(r.previous, "BOTH", "LEADING", "TRAILING"):
		return "' ' " + token, nil
	case isOneOf(token, "UNKNOWN") && (isOneOf(r.previous, "IS") || isOneOf(r.previous, "NOT") && isOneOf(r.earlier, "IS")):
		return "NULL", nil
	case isOneOf(token, "INT") && r.within("CAST", "CONVERT") && isOneOf(r.previous, "SIGNED", "UNSIGNED"):
		return "INTEGER", nil
	case strings.IndexByte(token, '_') > 0 && isOneOf(token, supported.Units...) && r.previous != "(":
		return "`" + token + "`", nil // after INTERVAL, the parser takes DAY_HOUR only as a name
	}
	return token, nil
}

// tokenLength returns the length of the word, the quoted text or the comment that text begins
// with, or else 1.
func tokenLength(text string, ansiQuotes bool) int {
	through := func(end string) int {
		if at := strings.Index(text[1:], end); at >= 0 {
			return 1 + at + len(end)
		}
		return len(text)
	}
	switch first := text[0]; {
	case first == '`' || first == '"' && ansiQuotes:
		return through(text[:1])
	case first == '\'' || first == '"':
		for at := 1; at < len(text); at++ {
			switch text[at] {
			case '\\':
				at++
			case first:
				return at + 1
			}
		}
		return len(text)
	case first == '#' || first == '-' && strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' '):
		return through("\n")
	case first == '/' && strings.HasPrefix(text, "/*") && !strings.HasPrefix(text, "/*!"):
		return through("*/")
	}
	end := 0
	for end < len(text) && inWord(text[end]) {
		end++
	}
	return max(end, 1)
}

// inWord counts a point, so that a qualified name is one word.
func inWord(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c >= 0x80 || c == '_' || c == '$' || c == '@' || c == '.'
}

var keepBackslash = strings.NewReplacer(`\\`, `\\`, `\_`, `\\_`, `\%`, `\\%`)

// respellString keeps the backslash of \_ and \%, which the parser drops. It turns DATE '...',
// which the parser takes for plain text, into a call.
func respellString(previous, quoted string) (string, error) {
	if !isOneOf(previous, "DATE", "TIME", "TIMESTAMP") {
		if !strings.Contains(quoted, `\`) {
			return quoted, nil
		}
		return keepBackslash.Replace(quoted), nil
	}
	name := strings.ToUpper(previous)
	parts := temporalLiterals[name].FindStringSubmatch(quoted)
	if parts == nil || name != "TIME" && !realDate(parts[1]) {
		return "", supported.Refusal("the literal " + previous + " " + quoted)
	}
	return "(" + quoted + ")", nil
}

func realDate(text string) bool {
	_, err := time.Parse("2006-1-2", text)
	return err == nil
}
