package server

import (
	"cmp"
	"regexp"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
)

// Drivers choose their exceptions by an error's number or its SQLSTATE. These are the
// common ones that the engine leaves out. Only an error's text gets out of its handler.
var (
	numbers = []struct {
		text   *regexp.Regexp
		number int
	}{
		{printedBy(sql.ErrNoDatabaseSelected.Message), 1046},
		{printedBy(sql.ErrTableAlreadyExists.Message), 1050},
		{printedBy(sql.ErrColumnNotFound.Message), 1054},
		{printedBy(sql.ErrTableColumnNotFound.Message), 1054},
		{printedBy(sql.ErrValueOutOfRange.Message), 1264},
		{printedBy(sql.ErrSavepointDoesNotExist.Message), 1305},
		{printedBy(types.ErrLengthBeyondLimit.Message), 1406},
		{printedBy(sql.ErrCheckConstraintViolated.Message), 3819},
	}
	states = map[int]string{
		1046: "3D000", 1048: "23000", 1050: "42S01", 1054: "42S22", 1062: "23000", 1146: "42S02",
		1264: "22003", 1305: "42000", 1406: "22001", 1451: "23000", 1452: "23000",
	}
)

func printedBy(format string) *regexp.Regexp {
	return regexp.MustCompile("(?s)^" + regexp.MustCompile("%[a-z]").ReplaceAllString(regexp.QuoteMeta(format), ".*") + "$")
}

func sqlError(err error) error {
	if err == nil {
		return nil
	}
	cast := *sql.CastSQLError(err)
	for _, known := range numbers {
		if cast.Num == mysql.ERUnknownError && known.text.MatchString(cast.Message) {
			cast.Num = known.number
		}
	}
	cast.State = cmp.Or(states[cast.Num], cast.State)
	return &cast
}
