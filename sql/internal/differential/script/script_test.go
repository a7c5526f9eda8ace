package script

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	row := func(a, b string) Fragment {
		return Format("({})", Join(", ", Text(a).Labelled("a"), Text(b).Labelled("b")))
	}
	call := Format("F({})", Text("b").Expression()).Expression()
	s := Script{
		Exec(Text("CREATE TABLE other (x INT)")),
		Exec(Format("CREATE TABLE t ({})", Join(", ", Text("a INT").Labelled("a"), Text("b INT").Labelled("b"), Text("KEY (b)").Optional()))),
		Exec(Format("INSERT INTO t VALUES {}", List(", ", row("1", "2"), row("3", "4"), row("5", "6")))),
		Query(Text("SELECT 1")),
		Query(Format("SELECT {} FROM t{}", List(", ", Text("a"), Format("({} + 1)", call).Expression()), Text(" WHERE a > 0").Optional())),
	}
	shrunk := Shrink(s, func(s Script) bool {
		text := s.String()
		return strings.Contains(text, "b INT") && strings.Contains(text, "4)") && strings.Contains(text, "F(b)")
	})
	require.Equal(t, "CREATE TABLE t (b INT);\nINSERT INTO t VALUES (4);\nSELECT F(b) FROM t;\n", shrunk.String())
}

func TestRareSpreadsOutwards(t *testing.T) {
	require.False(t, Format("-{}", Text("1")).IsRare())
	require.True(t, List(",", Text("1"), Format("-{}", Text("1").Rare())).IsRare())
}

func TestParse(t *testing.T) {
	s := Parse("-- why\nDELETE FROM t\nORDER BY a;\nSELECT a FROM t ORDER BY a;\nSELECT RANK() OVER (ORDER BY a) FROM t;\n")
	require.Equal(t, Script{
		{SQL: Text("DELETE FROM t\nORDER BY a")},
		{SQL: Text("SELECT a FROM t ORDER BY a"), Query: true, Ordered: true},
		{SQL: Text("SELECT RANK() OVER (ORDER BY a) FROM t"), Query: true},
	}, s)
}
