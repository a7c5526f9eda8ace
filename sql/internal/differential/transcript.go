package differential

import (
	"context"
	"fmt"
	"strings"

	"github.com/shardd/shardd/sql/internal/differential/script"
)

// Transcript runs a script on one server. It returns a line for each row, with tabs between
// the values, and one for each statement that fails.
func Transcript(ctx context.Context, addr string, s script.Script) (string, error) {
	c, err := connect(ctx, addr)
	if err != nil {
		return "", err
	}
	defer c.close()
	var out strings.Builder
	for _, statement := range s {
		a := c.ask(statement.SQL.String())
		if a.err != nil {
			fmt.Fprintf(&out, "ERROR %d: %.60s\n", a.err.Num, statement.SQL)
			continue
		}
		for _, r := range rowsOf(script.Statement{Ordered: true}, a) {
			texts := make([]string, len(r))
			for i, c := range r {
				texts[i] = c.text
				if c.null {
					texts[i] = "NULL"
				}
			}
			fmt.Fprintln(&out, strings.Join(texts, "\t"))
		}
	}
	return out.String(), nil
}
