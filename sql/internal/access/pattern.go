package access

import (
	"math"
	"strings"
	"unicode/utf8"
)

// The databases of a grant and the hosts of an account are patterns, in which % stands for any
// text, _ for one character, and a backslash takes the meaning from the character after it.

// matches reports whether a pattern stands for a name.
func matches(pattern, name string) bool {
	// After a mismatch, the last % takes one more character.
	afterPercent, retryFrom, canRetry := "", "", false
	for name != "" {
		_, size := utf8.DecodeRuneInString(name)
		literal := pattern
		if len(pattern) > 1 && pattern[0] == '\\' {
			literal = pattern[1:]
		}
		switch {
		case strings.HasPrefix(pattern, "%"):
			pattern = pattern[1:]
			afterPercent, retryFrom, canRetry = pattern, name, true
		case strings.HasPrefix(pattern, "_"):
			pattern, name = pattern[1:], name[size:]
		case strings.HasPrefix(literal, name[:size]):
			pattern, name = literal[size:], name[size:]
		case canRetry:
			_, size = utf8.DecodeRuneInString(retryFrom)
			retryFrom = retryFrom[size:]
			pattern, name = afterPercent, retryFrom
		default:
			return false
		}
	}
	return strings.Trim(pattern, "%") == ""
}

// exact is the specificity of a pattern without wildcards.
const exact = math.MaxInt

// specificity returns how many bytes come before a pattern's first wildcard.
func specificity(pattern string) int {
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '%', '_':
			return i
		}
	}
	return exact
}

// unescaped returns the one name that an exact pattern stands for.
func unescaped(pattern string) string {
	var name strings.Builder
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		name.WriteByte(pattern[i])
	}
	return name.String()
}
