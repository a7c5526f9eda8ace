package infoschema

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/supported"
)

var characterSets = definition{"CHARACTER_SET_NAME DEFAULT_COLLATE_NAME DESCRIPTION #MAXLEN", func(r *reader) error {
	for _, name := range slices.Sorted(slices.Values(supported.Charsets)) {
		collation, err := settings.ParseCharset(name)
		if err != nil {
			return err
		}
		r.add(name, collation.Name(), collation.CharacterSet().Description(), int(collation.CharacterSet().MaxLength()))
	}
	return nil
}}

var collations = definition{"COLLATION_NAME CHARACTER_SET_NAME #ID IS_DEFAULT IS_COMPILED #SORTLEN PAD_ATTRIBUTE", func(r *reader) error {
	for _, name := range slices.Sorted(slices.Values(supported.Collations)) {
		id := catalog.Collation(name)
		byDefault, err := settings.ParseCharset(charsetOf(name))
		if err != nil {
			return err
		}
		r.add(name, charsetOf(name), int(id), choose(id == byDefault, "Yes", ""), "Yes", int(id.SortLength()), id.PadAttribute())
	}
	return nil
}}

var applicability = definition{"COLLATION_NAME CHARACTER_SET_NAME", func(r *reader) error {
	for _, name := range supported.Collations {
		r.add(name, charsetOf(name))
	}
	return nil
}}

var engines = definition{"ENGINE SUPPORT COMMENT TRANSACTIONS XA SAVEPOINTS", func(r *reader) error {
	r.add("InnoDB", "DEFAULT", "Tables that are kept in shardd", "YES", "NO", "YES")
	return nil
}}

var processList = definition{"#ID USER HOST DB COMMAND #TIME STATE INFO", func(r *reader) error {
	for _, p := range r.ctx.ProcessList.Processes() {
		if p.User != access.Caller(r.ctx).User && r.rights.Global()&access.Process == 0 {
			continue
		}
		running := p.Command == sql.ProcessCommandQuery
		r.add(int(p.Connection), p.User, p.Host, when(p.Database != "", p.Database), string(p.Command), int(p.Seconds()),
			choose(running, "executing", ""), when(running, withoutPassword(strings.ToValidUTF8(p.Query, "?"))))
	}
	return nil
}}

var fromPassword = regexp.MustCompile(`(?is)\b(IDENTIFIED|SET\s+PASSWORD)\b.*`)

func withoutPassword(statement string) string {
	return fromPassword.ReplaceAllString(statement, "$1 <secret>")
}

const namesAndValues = "VARIABLE_NAME VARIABLE_VALUE"

var sessionVariables = definition{namesAndValues, func(r *reader) error {
	values := sql.SystemVariables.GetAllGlobalVariables()
	maps.Copy(values, r.ctx.GetAllSessionVariables())
	if database := r.catalog.Find(catalog.NameOf(r.ctx.GetCurrentDatabase(), "")).Database; database != nil {
		values["collation_database"], values["character_set_database"] = database.Collation, charsetOf(database.Collation)
	}
	r.addVariables(values)
	return nil
}}

var globalVariables = definition{namesAndValues, func(r *reader) error {
	r.addVariables(sql.SystemVariables.GetAllGlobalVariables())
	return nil
}}

func (r *reader) addVariables(values map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch v := values[name].(type) {
		case nil:
			r.add(name, "")
		case int8:
			r.add(name, choose(v == 0, "OFF", "ON"))
		default:
			r.add(name, fmt.Sprint(v))
		}
	}
}

var started = time.Now()

// globalStatus has only what is counted.
var globalStatus = definition{namesAndValues, func(r *reader) error {
	processes := r.ctx.ProcessList.Processes()
	r.add("Threads_connected", strconv.Itoa(len(processes)))
	running := slices.DeleteFunc(processes, func(p sql.Process) bool { return p.Command != sql.ProcessCommandQuery })
	r.add("Threads_running", strconv.Itoa(len(running)))
	r.add("Uptime", strconv.Itoa(int(time.Since(started).Seconds())))
	return nil
}}
