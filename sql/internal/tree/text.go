package tree

import (
	"iter"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Text is a statement as it was written. It has the clauses that the parser leaves out of its tree.
type Text string

// Tokens returns each token's type and text, without comments.
func (t Text) Tokens() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		tokenizer := ast.NewStringTokenizer(string(t))
		for {
			token, text := tokenizer.Scan()
			if token == 0 || token == ast.LEX_ERROR {
				return
			}
			if token != ast.COMMENT && !yield(token, string(text)) {
				return
			}
		}
	}
}

// Has reports whether the text has these tokens in a row.
func (t Text) Has(tokens ...int) bool {
	last := make([]int, len(tokens))
	for token := range t.Tokens() {
		last = append(last[1:], token)
		if slices.Equal(last, tokens) {
			return true
		}
	}
	return false
}

// First returns the type of the first token.
func (t Text) First() int {
	for token := range t.Tokens() {
		return token
	}
	return 0
}

// Start names the statement by its first words.
func (t Text) Start() string {
	words := strings.Fields(string(t))
	return strings.Join(words[:min(2, len(words))], " ") + " ..."
}

// AliasMarker stands for the alias of DELETE FROM t AS x, which the parser lacks. It is given
// PARTITION (AliasMarker, x) instead. No real partition has a name that ends in a space.
const AliasMarker = "alias "
