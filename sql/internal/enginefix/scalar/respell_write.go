package scalar

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
)

// token is a word, a quoted text or a sign of a statement.
type token struct {
	// space is the spaces and the comments before the token.
	space, text string
	// depth is how many brackets are around it.
	depth int
}

// tokens is a part of a statement. An edit changes the text of its tokens in place.
type tokens []token

// scanTokens returns at most limit tokens of the first statement in a text, and what follows them.
func scanTokens(text string, ansiQuotes bool, limit int) (all tokens, rest string) {
	start, depth := 0, 0
	for at := 0; at < len(text) && text[at] != ';' && len(all) < limit; {
		piece := text[at : at+tokenLength(text[at:], ansiQuotes)]
		comment := piece[0] == '#' || len(piece) > 1 && (piece[0] == '-' || piece[0] == '/')
		if piece == ")" {
			depth--
		}
		if piece[0] > ' ' && !comment {
			all = append(all, token{text[start:at], piece, depth})
			start = at + len(piece)
		}
		if piece == "(" {
			depth++
		}
		at += len(piece)
	}
	return all, text[start:]
}

func (ts tokens) String() string {
	var b strings.Builder
	for _, t := range ts {
		b.WriteString(t.space)
		b.WriteString(t.text)
	}
	return b.String()
}

// is reports whether there is a token at a position, and it is one of some words.
func (ts tokens) is(at int, words ...string) bool {
	return at >= 0 && at < len(ts) && isOneOf(ts[at].text, words...)
}

// has reports whether some words come in a row.
func (ts tokens) has(words ...string) bool {
	for at := range len(ts) - len(words) + 1 {
		if slices.EqualFunc(ts[at:at+len(words)], words, func(t token, word string) bool { return isOneOf(t.text, word) }) {
			return true
		}
	}
	return false
}

// find returns the position of the first of some words outside brackets, or else the length.
func (ts tokens) find(from int, words ...string) int {
	for at := from; at < len(ts); at++ {
		if ts[at].depth == 0 && ts.is(at, words...) {
			return at
		}
	}
	return len(ts)
}

// nameEnd returns the position after the name, qualified or not, that starts at a position.
func (ts tokens) nameEnd(at int) int {
	for at+1 < len(ts) && (strings.HasSuffix(ts[at].text, ".") || strings.HasPrefix(ts[at+1].text, ".")) {
		at++
	}
	return min(at+1, len(ts))
}

func (ts tokens) erase() {
	for at := range ts {
		ts[at].text = ""
	}
}

// split returns the parts between the commas at a depth.
func (ts tokens) split(depth int) (parts []tokens) {
	start := 0
	for at, t := range ts {
		if t.text == "," && t.depth == depth {
			parts, start = append(parts, ts[start:at]), at+1
		}
	}
	return append(parts, ts[start:])
}

// respellWrite edits the forms of writes and schema changes that the parser lacks.
func respellWrite(text string, ansiQuotes bool) (string, error) {
	first, _ := scanTokens(text, ansiQuotes, 1)
	var (
		ts   tokens
		rest string
	)
	switch {
	case first.is(0, "CREATE", "ALTER", "DROP"):
		ts, rest = scanTokens(text, ansiQuotes, len(text))
		if ts.has("USING", "HASH") && (ts.has("ASC") || ts.has("DESC")) {
			return "", supported.Refusal("ASC or DESC beside USING HASH")
		}
		respellDefinition(ts)
	case first.is(0, "DELETE"):
		const longestHead = 12 // to the end of the alias
		ts, rest = scanTokens(text, ansiQuotes, longestHead)
		respellDelete(ts[1:])
	case first.is(0, "WITH"):
		ts, rest = scanTokens(text, ansiQuotes, len(text))
		if verb := ts.find(0, "DELETE"); verb < len(ts) {
			respellDelete(ts[verb+1:])
		}
	default:
		return text, nil
	}
	return ts.String() + rest, nil
}

// respellDelete takes what follows DELETE. Its modifiers mean nothing to InnoDB.
func respellDelete(ts tokens) {
	for ts.is(0, "LOW_PRIORITY", "QUICK") && !ts.is(1, ",") {
		ts[0].text = ""
		ts = ts[1:]
	}
	if ts.is(0, "FROM") {
		respellAlias(ts[ts.nameEnd(1):])
	}
}

// respellAlias takes what follows the table of a DELETE. See tree.AliasMarker.
func respellAlias(ts tokens) {
	if ts.is(0, "AS") && len(ts) > 1 {
		ts[0].text = ""
		ts = ts[1:]
	}
	if len(ts) > 0 && !ts.is(0, "WHERE", "ORDER", "LIMIT", "USING", "PARTITION", "RETURNING", ",", "*") {
		ts[0].text = "PARTITION (`" + tree.AliasMarker + "`, " + ts[0].text + ")"
	}
}

func respellDefinition(ts tokens) {
	if !ts.is(1, "TABLE", "INDEX", "UNIQUE") {
		return
	}
	for at := range ts {
		if ts.is(at, "USING") && ts.is(at+1, "BTREE", "HASH") { // InnoDB too makes a B-tree of either.
			ts[at : at+2].erase()
		}
	}
	switch {
	case !ts.is(1, "TABLE"):
		respellIndexStatement(ts)
	case ts.is(0, "CREATE"):
		head := ts[:ts.find(0, ")")]
		isQuery := head.has("SELECT") // in which AS before a bracket begins a window or a common table
		for _, element := range head.split(1) {
			respellReference(element)
			if !isQuery {
				respellGenerated(element)
			}
		}
	case ts.is(0, "ALTER"):
		for _, clause := range ts[ts.nameEnd(2):].split(0) {
			respellReference(clause)
			respellGenerated(clause)
			respellAlterClause(clause)
		}
	}
}

// respellIndexStatement turns CREATE INDEX and DROP INDEX into ALTER TABLE if they have an
// ALGORITHM or a LOCK, which the parser knows only there.
func respellIndexStatement(ts tokens) {
	on := ts.find(0, "ON")
	end := ts.nameEnd(on + 1)
	if ts.find(end, "ALGORITHM", "LOCK") == len(ts) {
		return
	}
	verb := "DROP"
	if ts.is(0, "CREATE") {
		verb = "ADD"
	}
	ts[0].text = "ALTER TABLE " + ts[on+1:end].String() + " " + verb
	ts[on:end].erase()
	for at := ts.find(end, "ALGORITHM", "LOCK"); at < len(ts); at = ts.find(at+1, "ALGORITHM", "LOCK") {
		ts[at].text = ", " + ts[at].text
	}
}

// respellReference drops the actions of a REFERENCES in a column's definition, which has no effect.
func respellReference(element tokens) {
	start := slices.IndexFunc(element, func(t token) bool { return isOneOf(t.text, "REFERENCES", "FOREIGN") })
	if !element.is(start, "REFERENCES") {
		return
	}
	for at := start; at < len(element) && !element.is(at, "FOREIGN"); at++ {
		switch {
		case element.is(at, "MATCH") && element.is(at+1, "FULL", "PARTIAL", "SIMPLE"):
			element[at : at+2].erase()
		case element.is(at, "ON") && element.is(at+2, "CASCADE", "RESTRICT"):
			element[at : at+3].erase()
		case element.is(at, "ON") && element.is(at+2, "SET", "NO") && element.is(at+3, "NULL", "DEFAULT", "ACTION"):
			element[at : at+4].erase()
		}
	}
}

// respellGenerated doubles the brackets around the expression of a generated column, since the parser
// takes a condition there only as an operand.
func respellGenerated(element tokens) {
	for at := 0; at < len(element); at++ {
		if !element.is(at, "AS") || !element.is(at+1, "(") {
			continue
		}
		open := at + 1
		at = element.closing(open)
		if at < len(element) && (!element.is(open+1, "(") || element.closing(open+1) != at-1) {
			element[open+1].text = "(" + element[open+1].text
			element[at-1].text += ")"
		}
	}
}

// closing returns the position of the bracket that closes another, or else the length.
func (ts tokens) closing(open int) int {
	at := open + 1
	for at < len(ts) && ts[at].depth > ts[open].depth {
		at++
	}
	return at
}

// tableOptions is the words that begin an option of a table.
var tableOptions = append([]string{"ENGINE", "AUTO_INCREMENT", "COMMENT", "DEFAULT", "CHARSET", "CHARACTER", "COLLATE"}, supported.StorageHints...)

func respellAlterClause(clause tokens) {
	last := len(clause) - 1
	switch open := clause.find(0, "("); {
	case clause.is(0, "ADD") && (open == 1 || open == 2 && clause.is(1, "COLUMN")) && clause.is(last, ")"): // ADD (a INT, b INT)
		clause[1 : open+1].erase()
		clause[open].text, clause[last].text = " ", ""
		for at, t := range clause {
			if t.text == "," && t.depth == 1 {
				clause[at].text = ", ADD "
			}
		}
	case clause.is(0, "CONVERT") && clause.is(2, "CHARSET"):
		clause[2].text = "CHARACTER SET"
	case clause.is(0, "DROP") && last > 1 && clause.is(last, "CASCADE", "RESTRICT"):
		clause[last].text = ""
	case clause.is(0, tableOptions...): // The parser needs commas between options, but for a character set and its collation.
		afterCharset := false
		for at := range clause {
			if !clause.is(at, tableOptions...) || clause.is(at-1, "=") {
				continue
			}
			continues := at == 0 || clause.is(at-1, "DEFAULT") || afterCharset && clause.is(at, "COLLATE")
			afterCharset = clause.is(at, "CHARSET", "CHARACTER")
			if !continues {
				clause[at].space += ", "
			}
			if clause.is(at, "CHARSET") {
				clause[at].text = "CHARACTER SET"
			}
		}
	}
}
