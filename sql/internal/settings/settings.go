// Package settings reads and changes a session's system variables. A setting is either
// honoured or refused.
//
// A session's variables are used only by the goroutine that runs its statement. The defaults are
// the whole process's: Install and SetDefaultIsolation set them before any connection is served.
package settings

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	_ "github.com/dolthub/go-mysql-server/sql/variables" // It makes sql.SystemVariables.

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

const (
	// Version is the server's. Drivers and frameworks choose their SQL by its number.
	Version = "8.4.0-shardsql"
	// MaxPacket is max_allowed_packet, the size of the longest statement.
	MaxPacket = 64 << 20
	// MaxPrepared is max_prepared_stmt_count, which applies to each connection.
	MaxPrepared = 16382
	// DefaultCollation is that of a database that names none.
	DefaultCollation = sql.Collation_utf8mb4_0900_ai_ci
)

// Install gives the engine's variables, which belong to the whole process, their defaults.
var Install = sync.OnceValue(func() error {
	variables := []sql.SystemVariable{variable("sql_mode", types.NewSystemStringType("sql_mode"), defaultMode)}
	for name, bounds := range supported.Numbers {
		variables = append(variables, variable(name, types.NewSystemUintType(name, bounds.Least, bounds.Most), bounds.Default))
	}
	sql.SystemVariables.AddSystemVariables(variables)
	return sql.SystemVariables.AssignValues(map[string]any{
		"collation_connection":    DefaultCollation.Name(),
		"collation_database":      DefaultCollation.Name(),
		"collation_server":        DefaultCollation.Name(),
		"local_infile":            1,
		"lower_case_table_names":  2, // Names keep their case, and are compared without it.
		"max_allowed_packet":      MaxPacket,
		"max_prepared_stmt_count": MaxPrepared,
		"secure_file_priv":        os.DevNull,
		"sql_big_selects":         1,
		"system_time_zone":        "UTC",
		"transaction_isolation":   "SERIALIZABLE",
		"tx_isolation":            "SERIALIZABLE",
		"version":                 Version,
		"version_comment":         "shardsql",
	})
})

func variable(name string, t sql.Type, byDefault any) sql.SystemVariable {
	return &sql.MysqlSystemVariable{Name: name, Type: t, Default: byDefault, Dynamic: true, Scope: sql.GetMysqlScope(sql.SystemVariableScope_Both)}
}

func get[T int8 | uint64 | string](s sql.Session, name string) T {
	v, _ := s.GetSessionVariable(nil, name)
	typed, _ := v.(T)
	return typed
}

// On reports whether one of supported.Switches is on.
func On(s sql.Session, name string) bool { return get[int8](s, name) == 1 }

// Number returns one of supported.Numbers.
func Number(s sql.Session, name string) uint64 { return get[uint64](s, name) }

// Text returns one of supported.Texts. It is empty for NULL.
func Text(s sql.Session, name string) string { return get[string](s, name) }

// Given is what a statement gives to a variable.
type Given struct {
	Kind GivenKind
	Text string
}

// GivenKind is the type of a given value.
type GivenKind int

// The kinds.
const (
	GivenText GivenKind = iota
	GivenInteger
	GivenFraction
	GivenNull
	GivenDefault
)

// Change is a new value for a variable, which has been found to be acceptable.
type Change struct {
	name  string
	value any
}

// Apply makes changes.
func Apply(ctx *sql.Context, changes []Change) error {
	for _, c := range changes {
		if err := ctx.SetSessionVariable(ctx, c.name, c.value); err != nil {
			return err
		}
	}
	return nil
}

// Check returns the changes that setting a session's variable makes.
func Check(ctx *sql.Context, name string, given Given) ([]Change, error) {
	name = strings.ToLower(name)
	v, global, known := sql.SystemVariables.GetGlobal(name)
	switch {
	case !known:
		return nil, supported.Refusal("the variable " + name)
	case v.IsReadOnly():
		return nil, sqlerr.ReadOnlyVariable.New(name)
	case v.IsGlobalOnly():
		return nil, sqlerr.GlobalVariable.New(name)
	}
	bounds, numeric := supported.Numbers[name]
	switch {
	case given.Kind == GivenDefault && !slices.Contains(supported.Texts, name):
		return []Change{{name, global}}, nil
	case given.Kind == GivenDefault:
		return checkText(name, Given{Text: fmt.Sprint(global)})
	case given.Kind == GivenFraction, numeric && given.Kind != GivenInteger:
		return nil, sqlerr.WrongVariableType.New(name)
	case numeric:
		return []Change{{name, clamp(ctx, name, given.Text, bounds)}}, nil
	case slices.Contains(supported.Switches, name):
		on, valid := parseSwitch(given)
		if !valid {
			return nil, sqlerr.WrongVariableValue.New(name, given.Text)
		}
		return []Change{{name, on}}, nil
	case slices.Contains(supported.Texts, name):
		return checkText(name, given)
	}
	current, err := ctx.GetSessionVariable(ctx, name)
	if err != nil {
		return nil, err
	}
	if on, valid := parseSwitch(given); valid && current == on || strings.EqualFold(fmt.Sprint(current), given.Text) {
		return nil, nil
	}
	return nil, supported.Refusal(fmt.Sprintf("setting %s to '%s'", name, given.Text))
}

func clamp(ctx *sql.Context, name, integer string, bounds supported.Bounds) uint64 {
	n, err := strconv.ParseUint(integer, 10, 64)
	if err != nil && !strings.HasPrefix(integer, "-") {
		n = math.MaxUint64
	}
	within := min(max(n, bounds.Least), bounds.Most)
	if err != nil || within != n {
		ctx.Warn(1292, "Truncated incorrect %s value: '%s'", name, integer)
	}
	return within
}

func parseSwitch(given Given) (on int8, valid bool) {
	words := []string{"OFF", "ON", "FALSE", "TRUE"}
	if given.Kind == GivenInteger {
		words = []string{"0", "1"}
	}
	at := slices.Index(words, strings.ToUpper(given.Text))
	return int8(at & 1), at >= 0
}

var isolationLevels = []string{"READ-UNCOMMITTED", "READ-COMMITTED", "REPEATABLE-READ", "SERIALIZABLE"}

// SetDefaultIsolation gives new sessions, in the whole process, an isolation level.
func SetDefaultIsolation(level string) error {
	if err := Install(); err != nil {
		return err
	}
	name := strings.ToUpper(level)
	if !slices.Contains(isolationLevels[1:], name) {
		return fmt.Errorf("the isolation level is serializable, repeatable-read or read-committed, and not %q", level)
	}
	return sql.SystemVariables.AssignValues(map[string]any{"transaction_isolation": name, "tx_isolation": name})
}

func checkText(name string, given Given) ([]Change, error) {
	switch {
	case given.Kind == GivenNull && name == "character_set_results":
		return []Change{{name, nil}}, nil
	case given.Kind == GivenNull:
		return nil, sqlerr.WrongVariableValue.New(name, given.Text)
	case given.Kind == GivenInteger && (name != "sql_mode" || given.Text != "0"):
		return nil, supported.Refusal("setting " + name + " to a number")
	case given.Kind == GivenInteger:
		return []Change{{name, ""}}, nil
	}
	switch name {
	case "sql_mode":
		mode, err := parseMode(given.Text)
		return []Change{{name, mode}}, err
	case "time_zone":
		zone, err := parseZone(given.Text)
		return []Change{{name, zone}}, err
	case "transaction_isolation":
		level := strings.ToUpper(given.Text)
		if !slices.Contains(isolationLevels, level) {
			return nil, sqlerr.WrongVariableValue.New(name, given.Text)
		}
		return []Change{{name, level}}, nil
	}
	return checkCharset(name, given.Text)
}
