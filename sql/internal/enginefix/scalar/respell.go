package scalar

import (
	"regexp"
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
// text. A second call changes nothing.
func Respell(text string, ansiQuotes bool) (string, error) {
	var out strings.Builder
	copied := 0
	for at := 0; at < len(text) && text[at] != ';'; {
		end := at + tokenLength(text[at:], ansiQuotes)
		if text[at] == '\'' || text[at] == '"' && !ansiQuotes {
			spelled, err := respellString(text[:at], text[at:end])
			if err != nil {
				return "", err
			}
			if len(spelled) != end-at {
				out.WriteString(text[copied:at])
				out.WriteString(spelled)
				copied = end
			}
		}
		at = end
	}
	if copied == 0 {
		return text, nil
	}
	return out.String() + text[copied:], nil
}

// tokenLength returns the length of the quoted text or the comment that text begins with, or 1.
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
			if text[at] == '\\' {
				at++
			} else if text[at] == first {
				return at + 1
			}
		}
		return len(text)
	case first == '#' || first == '-' && len(text) > 2 && text[1] == '-' && text[2] <= ' ':
		return through("\n")
	case first == '/' && strings.HasPrefix(text, "/*") && !strings.HasPrefix(text, "/*!"):
		return through("*/")
	}
	return 1
}

var keepBackslash = strings.NewReplacer(`\\`, `\\`, `\_`, `\\_`, `\%`, `\\%`)

func respellString(before, quoted string) (string, error) {
	before = strings.TrimRight(before, " \t\r\n")
	start := strings.LastIndexFunc(before, func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }) + 1
	partOfName := start > 0 && (before[start-1] >= 0x80 || strings.IndexByte("_$.@0123456789", before[start-1]) >= 0)
	if form := temporalLiterals[strings.ToUpper(before[start:])]; form != nil && !partOfName {
		if !form.MatchString(quoted) {
			return "", supported.Refusal("the literal " + before[start:] + " " + quoted)
		}
		return "(" + quoted + ")", nil
	}
	if !strings.Contains(quoted, `\`) {
		return quoted, nil
	}
	return keepBackslash.Replace(quoted), nil
}
