package session

import (
	"context"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
)

// Statement is a parsed statement, and its text. A comment has no tree.
type Statement struct {
	AST  ast.Statement
	Text string
	// again returns a new tree. The engine edits the one that it plans, and would read it
	// differently a second time.
	again func() (ast.Statement, error)
}

// maxDepth bounds the recursion of all that walks a tree. A stack overflow cannot be recovered from.
const maxDepth = 5000

// forMariaDB is comments that only MariaDB is to run, as at the head of a dump.
var forMariaDB = regexp.MustCompile(`(?s)^(\s*/\*M!.*?\*/)+`)

// Parse returns the statement in a text of UTF-8 or, if there may be several, the first
// one and the text that follows it.
func (s *Session) Parse(ctx context.Context, text string, several bool) (statement Statement, rest string, err error) {
	switch trimmed := strings.TrimSpace(text); {
	case trimmed == "":
		return statement, "", sqlerr.EmptyQuery.New()
	case strings.HasPrefix(trimmed, "/*M!"):
		text = forMariaDB.ReplaceAllString(text, "/**/")
	}
	options := settings.ModeOf(s).ParserOptions()
	if text, err = scalar.Respell(text, options.AnsiQuotes); err != nil {
		return statement, "", err
	}
	statement.AST, statement.Text, rest, err = sql.NewMysqlParser().ParseWithOptions(ctx, text, ';', several, options)
	if err != nil && !errors.Is(err, ast.ErrEmpty) {
		return Statement{}, "", sqlerr.Syntax.New(strings.TrimSpace(strings.TrimPrefix(err.Error(), "Code: INVALID_ARGUMENT")))
	}
	if len(statement.Text) > maxDepth && tree.DeeperThan(statement.AST, maxDepth) {
		return Statement{}, "", sqlerr.TooDeep.New(maxDepth)
	}
	if charset := settings.ClientCharset(s); charset == sql.CharacterSet_latin1 {
		restoreBytes(statement.AST, charset)
	}
	own := statement.Text
	statement.again = func() (ast.Statement, error) {
		parsed, _, err := s.Parse(ctx, own, false)
		return parsed.AST, err
	}
	return statement, rest, nil
}

// restoreBytes gives literals that name a character set of their own, such as _binary'...',
// the bytes that the client sent.
func restoreBytes(statement ast.Statement, client sql.CharacterSetID) {
	for _, e := range tree.All[*ast.UnaryExpr](statement) {
		if literal, ok := e.Expr.(*ast.SQLVal); ok && literal.Type == ast.StrVal && strings.HasPrefix(e.Operator, "_") {
			literal.Val = client.Encoder().EncodeReplaceUnknown(literal.Val)
		}
	}
}

// tokens returns the tokens of the text, without comments. They are for the clauses that
// the parser leaves out of its tree.
func (s Statement) tokens() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		tokenizer := ast.NewStringTokenizer(s.Text)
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

// has reports whether the text has these tokens in a row.
func (s Statement) has(tokens ...int) bool {
	last := make([]int, len(tokens))
	for token := range s.tokens() {
		last = append(last[1:], token)
		if slices.Equal(last, tokens) {
			return true
		}
	}
	return false
}
