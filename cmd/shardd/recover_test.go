//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestRecover(t *testing.T) {
	t.Parallel()
	const ranges = 4
	c := startCluster(t, 3)
	c.run("split", cuts(ranges)...).succeeds()
	left, lost := c.nodes[0], c.nodes[1:]
	names := lost[0].id() + ", n" + lost[1].id()
	c.run("recover", "--yes", names).fails(exitFailed, "is not lost")
	c.run("recover", ",").fails(exitFailed, "no node is named")

	// With one node down, the survivor has a part in every write.
	kill(lost[0])
	db, want := c.dial(), ""
	for i := range ranges {
		must(t, db.Put(t.Context(), fmt.Appendf(nil, "%05d/k", i), []byte("kept")))
		want += fmt.Sprintf(`{"key":"%05d/k","value":"kept"}`+"\n", i)
	}
	kill(lost[1])

	// Consent is not taken from a pipe.
	unconfirmed := c.run("recover", names).withInput(strings.NewReader("yes\n"))
	if status, plan := unconfirmed.wait(), unconfirmed.stdout.String(); status != exitFailed || strings.Count(plan, "writes that this replica missed") != ranges {
		t.Fatalf("%v exited with %d:\n%s%s", unconfirmed, status, plan, &unconfirmed.stderr)
	}
	c.run("get", "00000/k", "--timeout", "1s").fails(exitFailed, "majority")

	c.run("recover", "--yes", names).prints(unconfirmed.stdout.String())
	c.run("scan", "--json").prints(want)
	must(t, db.Put(t.Context(), []byte("later"), []byte("1"))) // an old client finds the new ranges

	kill(left)
	left.start()
	for _, n := range lost {
		n.command().fails(exitNoRestart, "declared it lost", "empty directory")
	}
	c.join()
	c.join()
	eventually(t, "every range has three replicas again", func() bool {
		check := c.run("check")
		return check.wait() == exitDone && strings.Contains(check.stdout.String(), counted(3*ranges, "replica"))
	})
	c.run("get", "later").prints("1")
}
