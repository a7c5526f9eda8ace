package differential_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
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

// maxFaultShare is how many of the statements may go uncompared because MySQL is at fault.
const maxFaultShare = 0.01

func TestMain(m *testing.M) { os.Exit(differential.WithClockStopped(m.Run)) }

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
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // The heap is small, and nearly all garbage.
	mysql := differential.MySQL(t)
	for _, g := range generators {
		t.Run(g.name, func(t *testing.T) { explore(t, mysql, g.generate) })
	}
}

// scriptsPerNode bounds the scripts that one node runs. Each drops its tables, and a schema change
// passes over all that have been dropped until their keys are collected.
const scriptsPerNode = 40

func explore(t *testing.T, mysql string, generate script.Generator) {
	var tally differential.Tally
	seed, found := *firstSeed, 0
	more := func() bool { return tally.Statements < *statements && found < *reported }
	for broken := false; more() && !broken; {
		broken = true
		t.Run(fmt.Sprint("from seed ", seed), func(t *testing.T) {
			pair := newPair(t, mysql)
			for end := seed + scriptsPerNode; seed < end && more(); seed++ {
				differences, err := pair.Run(t.Context(), generate(rand.New(rand.NewPCG(seed, 0))), &tally)
				require.NoError(t, err, "seed %d", seed)
				for _, d := range differences[:min(len(differences), *reported-found)] {
					report(t, pair, seed, d)
					found++
				}
			}
			broken = false
		})
	}
	t.Logf("seeds %d to %d: %d differences in %s", *firstSeed, seed-1, found, &tally)
	require.Less(t, tally.RefusedShare(), maxRefusedShare, "too many common statements are refused")
	require.Less(t, float64(tally.MySQLFaults), maxFaultShare*float64(tally.Statements), "too many queries are put down to faults of MySQL")
}

func report(t *testing.T, pair *differential.Pair, seed uint64, d differential.Difference) {
	if *shrink {
		var err error
		d, err = pair.Shrink(t.Context(), d)
		require.NoError(t, err, "seed %d", seed)
	} else {
		d.Script = d.Script.WithoutQueries()
	}
	t.Errorf("seed %d:\n%s", seed, d)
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
