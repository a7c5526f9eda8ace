package conformance

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/enginetest"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// answer is what a server says to a statement.
type answer struct {
	*sqltypes.Result
	err *mysql.SQLError
	// ordered is set if the statement says in which order its rows come.
	ordered bool
}

func (a answer) refused() bool { return a.err != nil && a.err.Num == sqltest.Unsupported }

// answered reports whether the statement was run at all.
func (a answer) answered() bool { return a.Result != nil || a.err != nil }

func (a answer) String() string {
	if !a.answered() {
		return "unknown"
	}
	if a.err != nil {
		return fmt.Sprintf("error %d: %s", a.err.Num, a.err.Message)
	}
	if len(a.Fields) == 0 {
		return fmt.Sprintf("affected=%d", a.RowsAffected)
	}
	var rows []string
	for _, row := range a.Rows {
		var texts []string
		for _, v := range row {
			text := "NULL"
			if !v.IsNull() {
				// The tests' MySQL keeps all tables in one file, and says so.
				text = strconv.Quote(strings.Replace(v.ToString(), "/*!50100 TABLESPACE `innodb_system` */ ", "", 1))
			}
			texts = append(texts, text)
		}
		rows = append(rows, strings.Join(texts, ","))
	}
	if !a.ordered {
		slices.Sort(rows)
	}
	return strings.Join(rows, "; ")
}

// digest names an answer, so that an excuse holds for that one alone.
func (a answer) digest() string {
	switch {
	case a.err != nil:
		return fmt.Sprintf("error=%d", a.err.Num)
	case !a.answered() || len(a.Fields) == 0:
		return a.String()
	}
	return fmt.Sprintf("rows=%d:%.4x", len(a.Rows), sha256.Sum256([]byte(a.String())))
}

// meets reports whether an answer is what a step expects. The suites hold the engine's own
// errors and Go values, so any error will do, and values are compared by what they mean.
func (a answer) meets(s step) bool {
	switch {
	case s.fails || a.err != nil:
		return s.fails && a.err != nil
	case s.unchecked:
		return true
	case len(a.Fields) == 0 && len(s.want) == 1 && types.IsOkResult(s.want[0]):
		return a.RowsAffected == types.GetOkResult(s.want[0]).RowsAffected
	case len(a.Fields) == 0:
		return len(s.want) == 0 || len(s.want[0]) == 0
	case len(a.Rows) != len(s.want):
		return false
	}
	unmatched := slices.Clone(a.Rows)
	for _, want := range s.want {
		at := slices.IndexFunc(unmatched, func(got []sqltypes.Value) bool { return slices.EqualFunc(got, want, means) })
		if at < 0 || a.ordered && at > 0 {
			return false
		}
		unmatched = slices.Delete(unmatched, at, at+1)
	}
	return true
}

func means(got sqltypes.Value, want any) bool {
	if want == nil || got.IsNull() {
		return want == nil && got.IsNull()
	}
	text := got.ToString()
	if got.Type() == sqltypes.Bit {
		text = new(big.Int).SetBytes(got.Raw()).String()
	}
	switch want := want.(type) {
	case bool:
		return want && text == "1" || !want && text == "0"
	case []byte:
		return text == string(want)
	case float32, float64:
		f, err := strconv.ParseFloat(text, 64)
		wanted, tolerance := reflect.ValueOf(want).Float(), 1e-12
		if got.Type() == sqltypes.Float32 {
			tolerance = 1e-5
		}
		return err == nil && math.Abs(f-wanted) <= tolerance*math.Abs(wanted)
	case time.Time:
		moment, err := time.Parse(time.DateTime[:min(len(text), len(time.DateTime))], text)
		return err == nil && moment.Equal(want)
	case sql.JSONWrapper:
		var a, b any
		wanted, err := types.MarshallJson(context.Background(), want)
		return err == nil && json.Unmarshal(wanted, &a) == nil && json.Unmarshal(got.Raw(), &b) == nil && reflect.DeepEqual(a, b)
	case types.GeometryValue:
		return text == string(want.Serialize())
	case enginetest.CustomValueValidator:
		valid, err := want.Validate(text)
		return err == nil && valid
	}
	wanted := fmt.Sprint(want)
	if got.Type() != sqltypes.Decimal {
		return text == wanted
	}
	a, _ := new(big.Rat).SetString(text)
	b, number := new(big.Rat).SetString(wanted)
	return number && a.Cmp(b) == 0
}
