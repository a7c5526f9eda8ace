package differential_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential"
	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the first seed; each script takes the next")
	statements = flag.Int("statements", 3000, "how many statements each generator is to run")
	reported   = flag.Int("differences", 5, "how many differences a generator reports before it stops")
	shrink     = flag.Bool("shrink", true, "shrink each difference")
	file       = flag.String("script", "", "a file of statements for TestScript")
)

// maxRefusedShare is how many of the statements that use only common constructs may be refused.
const maxRefusedShare = 0.02

func newPair(t *testing.T, mysql string) *differential.Pair {
	addr, db := servetest.Start(t)
	pair := &differential.Pair{MySQL: mysql, Shardsql: addr, Check: func(ctx context.Context) error {
		_, err := sqltest.CheckIndexes(ctx, db)
		return err
	}}
	t.Cleanup(pair.Close)
	return pair
}

func TestGenerated(t *testing.T) {
	if testing.Short() {
		t.Skip("it has one client, and so nothing for the race detector")
	}
	if testing.Short() {
		t.Skip("the comparison with MySQL is left out of short runs")
	}
	mysql := differential.MySQL(t)
	for _, g := range generators {
		t.Run(g.name, func(t *testing.T) { explore(t, newPair(t, mysql), g.generate) })
	}
}

func explore(t *testing.T, pair *differential.Pair, generate script.Generator) {
	var tally differential.Tally
	seed, found := *firstSeed, 0
	for ; tally.Statements < *statements && found < *reported; seed++ {
		differences, err := pair.Run(t.Context(), generate(rand.New(rand.NewPCG(seed, 0))), &tally)
		require.NoError(t, err, "seed %d", seed)
		for _, d := range differences[:min(len(differences), *reported-found)] {
			if *shrink {
				d, err = pair.Shrink(t.Context(), d)
				require.NoError(t, err, "seed %d", seed)
			} else {
				d.Script = d.Script.WithoutQueries()
			}
			t.Errorf("seed %d:\n%s", seed, d)
			found++
		}
	}
	t.Logf("seeds %d to %d: %d differences in %s", *firstSeed, seed-1, found, &tally)
	require.Less(t, tally.RefusedShare(), maxRefusedShare, "too many common statements are refused")
}

// TestScript compares the statements of a file, to look into a difference.
func TestScript(t *testing.T) {
	if *file == "" {
		t.Skip("no file is named with -script")
	}
	text, err := os.ReadFile(*file)
	require.NoError(t, err)
	var tally differential.Tally
	differences, err := newPair(t, differential.MySQL(t)).Run(t.Context(), script.Parse(string(text)), &tally)
	require.NoError(t, err)
	for _, d := range differences {
		d.Script = d.Script[len(d.Script)-1:]
		t.Errorf("\n%s", d)
	}
	t.Log(&tally)
}
