package session

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/write"
)

// Statement is a parsed statement, and its text. A comment has no tree.
type Statement struct {
	AST  ast.Statement
	Text tree.Text
	// arguments is the values of the parameters of a prepared query, whose tree keeps its placeholders.
	arguments []ast.Expr
	// again returns a new tree. The engine edits the one that it plans, and would read it
	// differently a second time.
	again func() (ast.Statement, error)
	// write is set for a prepared UPDATE or DELETE.
	write write.Template
}

// maxDepth bounds the recursion of all that walks a tree. A stack overflow cannot be recovered from.
const maxDepth = 5000

// checkTable is CHECK TABLE. The parser does not know it, and so is given ANALYZE TABLE.
type checkTable struct{ *ast.Analyze }

var checkPattern = regexp.MustCompile(`(?is)^(?:/\*.*?\*/\s*|--[^\n]*\n\s*)*CHECK\s+TABLES?\b(.*?)(?:\s+(?:QUICK|FAST|MEDIUM|EXTENDED|CHANGED|FOR\s+UPGRADE))*\s*(;.*|$)`)

// Dialect is the settings that decide how a text is read. Equal dialects read it alike.
type Dialect struct {
	options ast.ParserOptions
	charset sql.CharacterSetID
}

// DialectOf returns a session's present dialect.
func DialectOf(s sql.Session) Dialect {
	return Dialect{settings.ModeOf(s).ParserOptions(), settings.ClientCharset(s)}
}

// Parse returns the statement in a text of UTF-8 or, if there may be several, the first
// one and the text that follows it.
func (d Dialect) Parse(ctx context.Context, text string, several bool) (statement Statement, rest string, err error) {
	if strings.TrimSpace(text) == "" {
		return statement, "", sqlerr.EmptyQuery.New()
	}
	var trees memory.Hold // It lasts as long as the statement.
	if err := trees.Grow(ctx, treeSize(text)); err != nil {
		return statement, "", err
	}
	return d.parse(ctx, text, several)
}

// treeSize estimates the memory that the tree of a text's first statement will take, so that one
// which is too large is never built. Each word, literal and operator becomes a node.
func treeSize(text string) int {
	const nodeSize = 64
	if len(text) <= maxDepth {
		return 0
	}
	nodes, word := 0, false
	for ; text != "" && text[0] != ';'; text = text[lexeme(text):] {
		c, wasWord := text[0], word
		word = c == '.' || inWord(rune(c))
		if c > ' ' && c != ',' && c != ')' && (!word || !wasWord) {
			nodes++
		}
	}
	return nodes * nodeSize
}

func (d Dialect) parse(ctx context.Context, text string, several bool) (statement Statement, rest string, err error) {
	parser, options := sql.NewMysqlParser(), d.options
	text, err = scalar.Respell(expandComments(text), options.AnsiQuotes)
	if err != nil {
		return statement, "", err
	}
	var own string
	statement.AST, own, rest, err = parser.ParseWithOptions(ctx, text, ';', several, options)
	if err != nil || mistakesAWordForAColumn(statement.AST) {
		if usual, differs := synonym(text); differs {
			return d.parse(ctx, usual, several)
		}
	}
	if err != nil {
		if marked := tree.Mark(text); marked != text {
			return d.parse(ctx, marked, several)
		}
		if create, whole, after, ok := d.parseCreateWith(ctx, text, several); ok {
			statement.AST, own, rest, err = create, whole, after, nil
		}
	}
	if err != nil {
		if quoted, differs := quoteUnreserved(text); differs {
			if statement, rest, err := d.parse(ctx, quoted, several); err == nil {
				return statement, rest, nil
			}
		}
		if parts := checkPattern.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
			own = "CHECK TABLE" + parts[1]
			statement.AST, _, rest, err = parser.ParseWithOptions(ctx, "ANALYZE TABLE"+parts[1]+parts[2], ';', several, options)
			if tables, ok := statement.AST.(*ast.Analyze); ok {
				statement.AST = checkTable{tables}
			}
		}
	}
	statement.Text = tree.Text(own)
	if err != nil && !errors.Is(err, ast.ErrEmpty) {
		return Statement{}, "", parseFailure(text, err)
	}
	if len(statement.Text) > maxDepth && tree.DeeperThan(statement.AST, maxDepth) {
		return Statement{}, "", sqlerr.TooDeep.New(maxDepth)
	}
	if d.charset == sql.CharacterSet_latin1 {
		restoreBytes(statement.AST, d.charset)
	}
	statement.again = func() (ast.Statement, error) {
		parsed, _, err := d.parse(ctx, own, false)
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
