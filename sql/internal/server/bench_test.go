package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// BenchmarkPointSelect runs a prepared statement, with a client and a node in the same process.
// Only the statements of an account other than root have their privileges checked.
func BenchmarkPointSelect(b *testing.B) {
	addr, _ := servetest.Start(b)
	root := sqltest.Dial(b, addr)
	root.Run(makeTable, twoRows, "CREATE USER app", "GRANT ALL ON d.* TO app")
	for _, user := range []string{"root", "app"} {
		b.Run(user, func(b *testing.B) {
			c, err := sqltest.Connect(b, user+"@tcp("+addr+")/d")
			require.NoError(b, err)
			statement, err := c.PrepareContext(b.Context(), "SELECT v FROM t WHERE id = ?")
			require.NoError(b, err)
			defer func() { require.NoError(b, statement.Close()) }()
			b.ReportAllocs()
			for b.Loop() {
				var v int
				if err := statement.QueryRow(1).Scan(&v); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
