package server

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/session"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

var decimalPattern = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// parameters returns a literal for each parameter of an execution.
func parameters(s sql.Session, p *mysql.PrepareData) ([]ast.Expr, error) {
	literals := make([]ast.Expr, p.ParamsCount)
	for i := range literals {
		bound := p.BindVars["v"+strconv.Itoa(i+1)]
		if bound == nil {
			return nil, sqlerr.WrongArguments.New("mysqld_stmt_execute")
		}
		v := sqltypes.MakeTrusted(bound.Type, bound.Value)
		// The library gives a date or a time as VARCHAR, and all else that is not a number as VARBINARY.
		switch declared := querypb.Type(p.ParamsType[i]); {
		case bound.Type == sqltypes.VarChar:
			v = sqltypes.NewVarChar(temporal(declared, string(bound.Value)))
		case bound.Type != sqltypes.VarBinary:
		case declared == sqltypes.Decimal && decimalPattern.Match(bound.Value):
			v = sqltypes.MakeTrusted(declared, bound.Value)
		case declared == sqltypes.Text: // This is the protocol's BLOB.
		default:
			if text := decode(s, string(bound.Value)); utf8.ValidString(text) {
				v = sqltypes.NewVarChar(text)
			}
		}
		literals[i] = session.Literal(v)
	}
	return literals, nil
}

// temporal pads the parts of a date or a time. The library gives five microseconds as ".5".
func temporal(t querypb.Type, text string) string {
	var parts [7]int
	for i, part := range strings.FieldsFunc(text, func(r rune) bool { return r < '0' || r > '9' }) {
		parts[i], _ = strconv.Atoi(part)
	}
	clock := func(parts []int) string {
		text := fmt.Sprintf("%02d:%02d:%02d", parts[0], parts[1], parts[2])
		if parts[3] != 0 {
			text += fmt.Sprintf(".%06d", parts[3])
		}
		return text
	}
	date := fmt.Sprintf("%04d-%02d-%02d", parts[0], parts[1], parts[2])
	switch {
	case t == sqltypes.Time && strings.HasPrefix(text, "-"):
		return "-" + clock(parts[:])
	case t == sqltypes.Time:
		return clock(parts[:])
	case t == sqltypes.Date:
		return date
	}
	return date + " " + clock(parts[3:])
}
