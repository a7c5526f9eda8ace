package supported

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "print the lists into the docs")

const page = "../../../docs/sql-supported.md"

// generated is the part of the page that is printed from the lists.
var generated = regexp.MustCompile(`(?s)(<!-- lists: begin -->\n).*(<!-- lists: end -->)`)

func TestDocsShowTheLists(t *testing.T) {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	require.Regexp(t, generated, string(text))
	want := generated.ReplaceAllString(string(text), "${1}"+lists()+"${2}")
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(text), "run this test with -update")
}

func lists() string {
	var b strings.Builder
	heading := func(title string) { fmt.Fprintf(&b, "\n## %s\n\n| | |\n|---|---|\n", title) }
	row := func(title string, names []string) {
		fmt.Fprintf(&b, "| %s | `%s` |\n", title, strings.ReplaceAll(strings.Join(names, "`, `"), "|", `\|`))
	}
	heading("Statements")
	var statements []string
	for _, s := range Statements {
		statements = append(statements, s.Name)
	}
	row("Statements", slices.Sorted(slices.Values(statements)))
	row("Tables of `information_schema`", SystemTables)
	heading("Operators and functions")
	for _, g := range append(slices.Clone(Scalars), Group{"Aggregates", Aggregates}, Group{"Window functions", Windows}) {
		var names []string
		for _, f := range g.Functions {
			names = append(names, usage(f))
		}
		row(g.Title, names)
	}
	row("Types of `CAST`", Casts)
	row("Units", Units)
	heading("Types")
	row("Columns", ColumnTypes)
	row("Character sets", Charsets)
	row("Collations", Collations)
	row("Table options that are accepted and not kept", StorageHints)
	heading("Settings")
	row("Variables that can be set", slices.Sorted(slices.Values(slices.Concat(Switches, Texts, slices.Collect(maps.Keys(Numbers))))))
	row("`sql_mode`", Modes)
	row("Character sets of a connection", ConnectionCharsets)
	return b.String() + "\n"
}

// usage returns a function's name, or else its syntax.
func usage(f *Function) string {
	if f.Syntax == "" {
		return f.Name
	}
	args := make([]string, len(f.Args))
	for i, kind := range f.Args {
		keywords := map[Arg]string{Unit: "unit", CastType: "type", CollationName: "collation", CharsetName: "charset"}
		args[i] = keywords[kind]
		if args[i] == "" {
			args[i] = string(rune('a' + i))
		}
	}
	text := (&Function{Syntax: strings.ToUpper(f.Syntax)}).Format(args...)
	if text[0] == '(' {
		return text[1 : len(text)-1]
	}
	return text
}

func TestArguments(t *testing.T) {
	object := Scalar("JSON_OBJECT")
	for n, want := range []bool{true, false, true, false, true} {
		require.Equal(t, want, object.Takes(n), "%d arguments", n)
	}
	require.Equal(t, Path, Scalar("JSON_SET").Arg(3))
	require.Equal(t, Any, Scalar("JSON_SET").Arg(4))
	require.False(t, Scalar("ROUND").Takes(3))
	require.Equal(t, "(a IN (b,c))", Scalar("IN").Format("a", "b", "c"))
}
