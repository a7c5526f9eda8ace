package scalar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/supported"
)

// temporalLiterals is the usual form of each literal that a type's name comes before.
var temporalLiterals = map[string]*regexp.Regexp{
	"DATE":      regexp.MustCompile(`^.\d{4}-\d\d?-\d\d?.$`),
	"TIME":      regexp.MustCompile(`^.-?[0-7]?\d?\d:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?.$`),
	"TIMESTAMP": regexp.MustCompile(`^.\d{4}-\d\d?-\d\d?[ T]\d\d?:\d\d(:\d\d(\.\d{1,6})?)?.$`),
}

// Respell edits the first statement in a text where the parser would lose a literal's meaning.
// The parser drops the backslash of \_ and \%, which MySQL keeps, and takes DATE '...' for plain
// text. It takes a unit such as DAY_HOUR after INTERVAL only as a quoted name. A second call changes nothing.
func Respell(text string, ansiQuotes bool) (string, error) {
	var out strings.Builder
	copied, previous := 0, ""
	for at := 0; at < len(text) && text[at] != ';'; {
		end := at + tokenLength(text[at:], ansiQuotes)
		token := text[at:end]
		spelled, err := token, error(nil)
		if token[0] == '\'' || token[0] == '"' && !ansiQuotes {
			spelled, err = respellString(previous, token)
		} else if isCompoundUnit(token) && previous != "(" {
			spelled = "`" + token + "`"
		}
		if err != nil {
			return "", err
		}
		if len(spelled) != len(token) {
			out.WriteString(text[copied:at])
			out.WriteString(spelled)
			copied = end
		}
		if token[0] > ' ' {
			previous = token
		}
		at = end
	}
	if copied == 0 {
		return text, nil
	}
	return out.String() + text[copied:], nil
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
	case first == '#' || first == '-' && len(text) > 2 && text[1] == '-' && text[2] <= ' ':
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

func isCompoundUnit(token string) bool {
	return strings.IndexByte(token, '_') > 0 && slices.ContainsFunc(supported.Units, func(unit string) bool { return strings.EqualFold(unit, token) })
}

var keepBackslash = strings.NewReplacer(`\\`, `\\`, `\_`, `\\_`, `\%`, `\\%`)

func respellString(previous, quoted string) (string, error) {
	if form := temporalLiterals[strings.ToUpper(previous)]; form != nil {
		if !form.MatchString(quoted) {
			return "", supported.Refusal("the literal " + previous + " " + quoted)
		}
		return "(" + quoted + ")", nil
	}
	if !strings.Contains(quoted, `\`) {
		return quoted, nil
	}
	return keepBackslash.Replace(quoted), nil
}
