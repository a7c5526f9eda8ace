package differential_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential"
	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/servetest"
)

var record = flag.Bool("record", false, "have TestRecorded write MySQL's answers to testdata")

// TestRecorded compares each script of testdata with the answers that MySQL 8.4 gave. It needs no MySQL.
func TestRecorded(t *testing.T) {
	addr, _ := servetest.Start(t)
	if *record {
		addr = differential.MySQL(t)
	}
	files, err := filepath.Glob("testdata/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		name := strings.TrimSuffix(file, ".sql")
		t.Run(filepath.Base(name), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			got, err := differential.Transcript(t.Context(), addr, script.Parse(string(text)))
			require.NoError(t, err)
			if *record {
				require.NoError(t, os.WriteFile(name+".expected", []byte(got), 0o644))
			}
			want, err := os.ReadFile(name + ".expected")
			require.NoError(t, err)
			require.Equal(t, string(want), got)
		})
	}
}
