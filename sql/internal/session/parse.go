package session

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
)

// Statement is a parsed statement, and its text. A comment has no tree.
type Statement struct {
	AST  ast.Statement
	Text string
}

// forMariaDB is comments that only MariaDB is to run, as at the head of a dump.
var forMariaDB = regexp.MustCompile(`(?s)^(\s*/\*M!.*?\*/)+`)

// Parse returns the statement in a text or, if there may be several, the first one and
// the text that follows it.
func (s *Session) Parse(ctx context.Context, text string, several bool) (statement Statement, rest string, err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "/*M!") {
		text = forMariaDB.ReplaceAllString(text, "/**/")
	}
	statement.AST, statement.Text, rest, err = sql.NewMysqlParser().ParseWithOptions(ctx, text, ';', several, s.mode(ctx).ParserOptions())
	if err != nil && !errors.Is(err, ast.ErrEmpty) {
		cause := strings.TrimSpace(strings.TrimPrefix(err.Error(), "Code: INVALID_ARGUMENT"))
		return Statement{Text: text}, "", mysql.NewSQLError(mysql.ERParseError, mysql.SSClientError, "%s", cause)
	}
	return statement, rest, nil
}
