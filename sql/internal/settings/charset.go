package settings

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// ParseCharset returns the default collation of a character set.
func ParseCharset(name string) (sql.CollationID, error) {
	charset, err := sql.ParseCharacterSet(name)
	switch {
	case err != nil || name == "":
		return 0, sqlerr.UnknownCharset.New(name)
	case charset == sql.CharacterSet_utf8mb4:
		return DefaultCollation, nil
	}
	return charset.DefaultCollation(), nil
}

// ParseCollation returns the collation that a character set and a collation name. Either may be empty.
func ParseCollation(charset, name string) (sql.CollationID, error) {
	if name == "" {
		return ParseCharset(charset)
	}
	collation, err := sql.ParseCollation("", name, false)
	if err != nil {
		return 0, sqlerr.UnknownCollation.New(name)
	}
	if charset == "" {
		return collation, nil
	}
	byDefault, err := ParseCharset(charset)
	if err == nil && byDefault.CharacterSet() != collation.CharacterSet() {
		err = sqlerr.CollationMismatch.New(collation.Name(), byDefault.CharacterSet().Name())
	}
	return collation, err
}

// Names returns the changes that SET NAMES makes, as does a client's greeting.
func Names(collation sql.CollationID) ([]Change, error) {
	charset := collation.CharacterSet().Name()
	changes, err := connection(collation)
	return append(changes, Change{"character_set_client", charset}, Change{"character_set_results", charset}), err
}

func connection(collation sql.CollationID) ([]Change, error) {
	charset := collation.CharacterSet().Name()
	if !slices.Contains(supported.ConnectionCharsets, charset) {
		return nil, supported.Refusal("the character set " + charset + ", for a connection,")
	}
	return []Change{{"character_set_connection", charset}, {"collation_connection", collation.Name()}}, nil
}

// checkCharset is Check for a variable of the connection's character sets.
func checkCharset(name, value string) ([]Change, error) {
	if name == "collation_connection" {
		collation, err := ParseCollation("", value)
		if err != nil {
			return nil, err
		}
		return connection(collation)
	}
	if name == "character_set_results" && strings.EqualFold(value, "binary") {
		return []Change{{name, "binary"}}, nil
	}
	collation, err := ParseCharset(value)
	if err != nil {
		return nil, err
	}
	changes, err := connection(collation)
	if name == "character_set_connection" {
		return changes, err
	}
	return []Change{{name, collation.CharacterSet().Name()}}, err
}

// ClientCharset returns the character set of a session's statements.
func ClientCharset(s sql.Session) sql.CharacterSetID {
	charset, _ := sql.ParseCharacterSet(Text(s, "character_set_client")) // It was checked when it was set.
	return charset
}

// ResultCharset returns the character set in which a session gets text that is stored in another.
func ResultCharset(s sql.Session, stored sql.CharacterSetID) sql.CharacterSetID {
	name := Text(s, "character_set_results")
	if name == "" || name == "binary" {
		return stored
	}
	charset, _ := sql.ParseCharacterSet(name) // It was checked when it was set.
	return charset
}

// WithDefaultCollation returns a context in which a saved expression means the same on every connection.
func WithDefaultCollation(ctx *sql.Context) *sql.Context {
	plain := *ctx
	plain.Session = defaultCollation{ctx.Session}
	return &plain
}

type defaultCollation struct{ sql.Session }

func (defaultCollation) GetCollation() sql.CollationID       { return DefaultCollation }
func (defaultCollation) GetCharacterSet() sql.CharacterSetID { return DefaultCollation.CharacterSet() }
