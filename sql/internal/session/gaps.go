package session

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

// This file is for the gaps in the parser: MySQL's syntax that it fails on, or misreads.

// pattern compiles a regular expression that ignores case. A space in it stands for any white
// space, and a leading ^ passes over comments.
func pattern(expression string) *regexp.Regexp {
	if rest, anchored := strings.CutPrefix(expression, "^"); anchored {
		expression = `^(?:\s|/\*.*?\*/|(?:--|#)[^\n]*\n)*` + rest
	}
	return regexp.MustCompile("(?is)" + strings.ReplaceAll(expression, " ", `\s+`))
}

// identifier matches a name, which may be qualified.
const identifier = "(?:[\\w$.]|`[^`]*`)+"

// synonyms is other ways to begin a statement. Priorities and the sizes of results mean nothing to InnoDB.
var synonyms = []struct {
	start *regexp.Regexp
	means string
}{
	{pattern(`^((?:UN)?LOCK) TABLE\b`), "$1 TABLES"},
	{pattern(`^(DROP|RENAME) TABLES\b`), "$1 TABLE"},
	{pattern(`^(INSERT|REPLACE|UPDATE|LOAD DATA) (?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED)\b`), "$1"},
	{pattern(`^SELECT DISTINCTROW\b`), "SELECT DISTINCT"},
	{pattern(`^(SELECT(?: DISTINCT)?) (?:HIGH_PRIORITY|SQL_SMALL_RESULT|SQL_BIG_RESULT|SQL_BUFFER_RESULT)\b`), "$1"},
	{pattern(`^(CREATE TABLE (?:IF NOT EXISTS )?` + identifier + `)\s*\(\s*(LIKE ` + identifier + `)\s*\)`), "$1 $2"},
	{pattern(`^SHOW STORAGE ENGINES\b`), "SHOW ENGINES"},
	{pattern(`^SHOW LOCAL\b`), "SHOW SESSION"},
	{pattern(`^(SHOW (?:FULL )?(?:COLUMNS|FIELDS)) IN\b`), "$1 FROM"},
}

// synonym returns a text in the words that the parser knows, if it begins with others or leaves one out.
func synonym(text string) (string, bool) {
	for _, s := range synonyms {
		if s.start.MatchString(text) {
			return s.start.ReplaceAllString(text, s.means), true
		}
	}
	at, afterAs := queryOfCreate(text)
	if at >= 0 && !afterAs {
		return text[:at] + " AS " + text[at:], true
	}
	at = max(at, 0)
	query, bracketed := withoutBrackets(text[at:])
	return text[:at] + query, bracketed
}

var bracketedQuery = pattern(`^\((?:\s|\(|/\*.*?\*/)*(?:SELECT|WITH)\b`)

// withoutBrackets returns a text with spaces for all the brackets around the query that is its first statement.
func withoutBrackets(text string) (_ string, bracketed bool) {
	if !bracketedQuery.MatchString(text) {
		return text, false
	}
	// Leading and trailing are the positions of the brackets before and after all else, and
	// enclosing is how many of those are open at everything between.
	var leading, trailing []int
	depth, enclosing, begun := 0, len(text), false
	for at := 0; at < len(text) && text[at] != ';'; at += lexeme(text[at:]) {
		switch piece := text[at : at+lexeme(text[at:])]; {
		case isBlank(piece):
		case piece == ")":
			trailing = append(trailing, at)
			depth--
		case piece == "(" && !begun:
			leading = append(leading, at)
			depth++
		default:
			begun, trailing, enclosing = true, trailing[:0], min(enclosing, depth)
			if piece == "(" {
				depth++
			}
		}
	}
	if depth != 0 || enclosing <= 0 || enclosing > min(len(leading), len(trailing)) {
		return text, false
	}
	blanked := []byte(text)
	for _, at := range slices.Concat(leading[:enclosing], trailing[len(trailing)-enclosing:]) {
		blanked[at] = ' '
	}
	return string(blanked), true
}

// isBlank reports whether a piece of a text is white space or a comment.
func isBlank(piece string) bool { return strings.TrimSpace(outline(piece)) == "" }

var createTable = pattern(`^CREATE TABLE\b`)

// queryOfCreate returns where the query of a CREATE TABLE begins, with its brackets, or else -1, and
// whether AS comes before it. No part of a table's definition can have a query.
func queryOfCreate(text string) (start int, afterAs bool) {
	if !createTable.MatchString(text) {
		return -1, false
	}
	for at := 0; at < len(text) && text[at] != ';'; {
		piece := nextPiece(text[at:])
		at += len(piece)
		switch {
		case strings.EqualFold(piece, "SELECT") || strings.EqualFold(piece, "WITH"):
			return start, afterAs
		case piece != "(" && !isBlank(piece):
			start, afterAs = at, strings.EqualFold(piece, "AS")
		}
	}
	return -1, false
}

// nextPiece returns the word, the quoted text, the comment or the one character that a text starts with.
func nextPiece(text string) string {
	return text[:max(lexeme(text), len(text)-len(strings.TrimLeftFunc(text, inWord)))]
}

// parseCreateWith parses CREATE TABLE ... AS WITH, by parsing the two halves apart. Ok is false for any other text.
func (d Dialect) parseCreateWith(ctx context.Context, text string, several bool) (_ ast.Statement, own, rest string, ok bool) {
	at, _ := queryOfCreate(text)
	if at < 0 {
		return nil, "", "", false
	}
	parser, head, tail := sql.NewMysqlParser(), text[:at], text[at:]
	first, _, _, headErr := parser.ParseWithOptions(ctx, head+" SELECT 1", ';', false, d.options)
	second, own, rest, tailErr := parser.ParseWithOptions(ctx, tail, ';', several, d.options)
	create, isCreate := first.(*ast.DDL)
	query, isQuery := second.(ast.SelectStatement)
	if headErr != nil || tailErr != nil || !isCreate || !isQuery || create.OptSelect == nil || query.GetInto() != nil {
		return nil, "", "", false
	}
	create.OptSelect.Select = query
	return create, head + own, rest, true
}

// mistakesAWordForAColumn reports whether the parser has read SQL_BUFFER_RESULT a as a column with an alias.
func mistakesAWordForAColumn(statement ast.Statement) bool {
	query, ok := statement.(*ast.Select)
	if !ok || len(query.SelectExprs) == 0 {
		return false
	}
	first, ok := query.SelectExprs[0].(*ast.AliasedExpr)
	if !ok {
		return false
	}
	column, ok := first.Expr.(*ast.ColName)
	return ok && column.Name.EqualString("SQL_BUFFER_RESULT")
}

// unreserved is words that MySQL allows as names, and that the parser does not, or not everywhere.
// Those of the second list are often keywords too, and are refused only as aliases and names of indexes.
var unreserved = [][]string{
	strings.Fields(`bit_and bit_or bit_xor copy encrypted escape exclusive format group_concat inplace next now off plan role_admin shared
		std stddev substr substring system_time transactional variance vector yes`),
	strings.Fields("account attribute avg comment count event file first full max min none password position process sum super versions view"),
}

// functions is those of the unreserved words that a bracket makes a call of.
var functions = strings.Fields("avg bit_and bit_or bit_xor count format group_concat max min now position std stddev substr substring sum variance")

// quoteUnreserved quotes, in a text's first statement, the words of the first list of unreserved that it has any of.
func quoteUnreserved(text string) (string, bool) {
	for _, words := range unreserved {
		var out strings.Builder
		rest := text
		for rest != "" && rest[0] != ';' {
			piece := nextPiece(rest)
			rest = rest[len(piece):]
			is := func(word string) bool { return len(word) == len(piece) && strings.EqualFold(word, piece) }
			if slices.ContainsFunc(words, is) && (!slices.ContainsFunc(functions, is) || !strings.HasPrefix(strings.TrimSpace(rest), "(")) {
				piece = "`" + piece + "`"
			}
			out.WriteString(piece)
		}
		if out.Len()+len(rest) > len(text) {
			return out.String() + rest, true
		}
	}
	return text, false
}

// inWord reports whether a character can be part of a name, a number or a variable.
func inWord(r rune) bool {
	return r >= utf8.RuneSelf || r == '_' || r == '$' || r == '@' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// unparsed matches the constructs that the parser lacks, in a statement's outline. The first group of each names it.
var unparsed = []*regexp.Regexp{
	pattern(`^(DO|HANDLER|HELP|XA|RESET|INSTALL|UNINSTALL|CLONE|BINLOG|FLUSH|SHUTDOWN|RESTART|GET (?:\w+ )?DIAGNOSTICS|(?:UN)?LOCK INSTANCE|LOAD XML)\b`),
	pattern(`^((?:OPTIMIZE|REPAIR|CHECKSUM|IMPORT|ANALYZE (?:LOCAL|NO_WRITE_TO_BINLOG)) (?:\w+ )?TABLES?|(?:CACHE|LOAD) INDEX)\b`),
	pattern(`^(?:CREATE|ALTER|DROP) (?:DEFINER\s*=\s*\S+ )?(FUNCTION|PROCEDURE|TRIGGER|EVENT|TABLESPACE|SERVER|INSTANCE|RESOURCE GROUP)\b`),
	pattern(`^(ALTER (?:ALGORITHM|DEFINER|SQL SECURITY|VIEW)|SET (?:DEFAULT )?ROLE|SET PASSWORD|DELETE IGNORE|KILL (?:\w+ )?[@(])`),
	pattern(`^(SHOW (?:CREATE (?:USER|FUNCTION)|ENGINE|OPEN TABLES|PROFILES?|EXTENDED|BINLOG|RELAYLOG|REPLICAS))\b`),
	pattern(`^(?:CREATE|ALTER) USER\b.*?\b(ACCOUNT (?:UN)?LOCK|PASSWORD \w+|REQUIRE|REPLACE|RETAIN|DEFAULT ROLE|COMMENT|ATTRIBUTE|(?:CURRENT_)?USER\s*\(\))`),
	pattern(`^(EXPLAIN (?:FOR CONNECTION|FORMAT\s*=\s*\w+)|DESC(?:RIBE)? ` + identifier + ` \S+\s*$)`),
	pattern(`^(ALTER TABLE) ` + identifier + `\s*$`),
	pattern(`^(START TRANSACTION [\w\s]+,)`),
	pattern(`^(?:CREATE|ALTER|DROP)\b.*?\b((?:ALGORITHM|LOCK)\s*=|(?:IN)?VISIBLE\b|MATCH (?:SIMPLE|FULL|PARTIAL)|WITH PARSER|ARRAY\s*\))`),
	pattern(`^(?:CREATE|ALTER|DROP)\b.*?\b(COLUMN_FORMAT|STORAGE (?:DISK|MEMORY)|SERIAL DEFAULT VALUE|READ ONLY|DEFINER\s*=\s*CURRENT_USER|CASCADE\s*$)`),
	pattern(`^(?:CREATE|ALTER) TABLE\b.*?(\)\s*(?:ASCII|UNICODE|BYTE|IGNORE|REPLACE)\b|\bORDER BY\b)`),
	pattern(`^(INSERT\b.*?\bSET)\b.*\bAS \S+ ON DUPLICATE\b`),
	pattern(`^(\(\s*\(\s*SELECT|\(\s*SELECT\b.*\)\s*(?:ORDER BY|LIMIT))\b`),
	pattern(`\b(MEMBER OF|SOUNDS LIKE|AT TIME ZONE|NATURAL INNER|(?:RESPECT|IGNORE) NULLS|FROM (?:FIRST|LAST) OVER)\b`),
	pattern(`(:=|\{\s*(?:d|t|ts|OJ)\b|[?\x60] (?:PRECEDING|FOLLOWING))`),
	pattern(`\b((?:ROW|INTERVAL|JSON_VALUE|WEIGHT_STRING)\s*\(|AS (?:FLOAT\s*\(|POINT\s*\))|(?:USE|FORCE|IGNORE) (?:INDEX|KEY)\b)`),
	pattern(`\b(STRAIGHT_JOIN)\b.*\bUSING\b`),
}

// backwardFrame matches the parser's messages for a window's frame that ends before it starts.
// MySQL parses such a frame, and rejects it only if the statement uses it.
var backwardFrame = regexp.MustCompile(`frame (start|end) cannot be|frame starting from`)

// parseFailure returns the error for a text that the parser failed on. It is a syntax error
// unless the statement has something that MySQL knows and the parser does not.
func parseFailure(text string, cause error) error {
	if backwardFrame.MatchString(cause.Error()) {
		return supported.Refusal("a window's frame that ends before it starts")
	}
	text = outline(tree.Unmark(text))
	for _, construct := range unparsed {
		if found := construct.FindStringSubmatch(text); found != nil {
			return supported.Refusal("the syntax `" + strings.Join(strings.Fields(found[1]), " ") + "`, as it is used here,")
		}
	}
	return sqlerr.Syntax.New(strings.TrimSpace(strings.TrimPrefix(cause.Error(), "Code: INVALID_ARGUMENT")))
}

// maxOutline bounds the time that is spent on explaining a failure.
const maxOutline = 64 << 10

// outline returns the start of a text's first statement, with no comments and with nothing between quotes.
func outline(text string) string {
	var out strings.Builder
	for text != "" && text[0] != ';' && out.Len() < maxOutline {
		size := lexeme(text)
		switch first := text[:1]; {
		case size == 1:
			out.WriteString(first)
		case strings.Contains("'\"`", first):
			out.WriteString(first + first)
		default:
			out.WriteByte(' ')
		}
		text = text[size:]
	}
	return out.String()
}
