package session

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyBracketsAroundAWholeQueryAreDropped(t *testing.T) {
	for text, want := range map[string]string{
		"(SELECT (1))":                         " SELECT (1) ",
		"( (SELECT ')') /* ) */ ); SELECT 2":   "   SELECT ')'  /* ) */  ; SELECT 2",
		"((SELECT 1) UNION (SELECT 2))":        " (SELECT 1) UNION (SELECT 2) ",
		"(SELECT 1) UNION (SELECT 2)":          "",
		"(SELECT 1) LIMIT 1":                   "",
		"(SELECT 1; DELETE FROM t)":            "",
		"((SELECT 1)":                          "",
		"(SELECT 1))":                          "",
		"(DELETE FROM t WHERE n = (SELECT 1))": "",
	} {
		got, dropped := withoutBrackets(text)
		assert.Equal(t, want != "", dropped, text)
		if dropped {
			assert.Equal(t, want, got)
		}
	}
}

// Each change of the text costs another parse of it.
func TestAllBracketsAreDroppedAtOnce(t *testing.T) {
	const depth = 10000
	got, _ := withoutBrackets(strings.Repeat("(", depth) + "SELECT 1" + strings.Repeat(")", depth))
	assert.Equal(t, "SELECT 1", strings.TrimSpace(got))
}
