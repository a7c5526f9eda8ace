//go:build unix

package main

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// join starts a new node in the cluster.
func (c *cluster) join() *node {
	n := c.add("--join", c.addrs())
	n.start()
	return n
}

func rangesOf(t testing.TB, db *router.DB) []router.RangeInfo {
	t.Helper()
	ranges, err := db.Ranges(t.Context())
	must(t, err)
	return ranges
}

func nodesIn(t testing.TB, db *router.DB, state router.NodeState) []router.NodeInfo {
	t.Helper()
	nodes, err := db.Nodes(t.Context())
	must(t, err)
	return slices.DeleteFunc(nodes, func(n router.NodeInfo) bool { return n.State != state })
}

// awaitBalance waits until there are so many live nodes, they hold all the replicas, and
// each has within 15% of the mean of the replicas and of the leaders.
func awaitBalance(t testing.TB, db *router.DB, live, replicas int) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d nodes share %d replicas of each range", live, replicas), func() bool {
		ranges, nodes := rangesOf(t, db), nodesIn(t, db, router.NodeLive)
		near := func(count, total int) bool { return math.Abs(float64(count*live)/float64(total)-1) <= 0.15 }
		held := 0
		for _, n := range nodes {
			held += n.Replicas
			if !near(n.Replicas, replicas*len(ranges)) || !near(n.Leaders, len(ranges)) {
				return false
			}
		}
		return len(nodes) == live && held == replicas*len(ranges) &&
			!slices.ContainsFunc(ranges, func(r router.RangeInfo) bool { return len(r.Replicas) != replicas })
	})
}

// awaitStablePlacement waits until no replica or leader has moved for several rounds of placement.
func awaitStablePlacement(t testing.TB, db *router.DB) {
	t.Helper()
	var (
		last  []router.RangeInfo
		since time.Time
	)
	eventually(t, "nothing moves", func() bool {
		now := rangesOf(t, db)
		for i := range now {
			now[i].Bytes = 0
		}
		if !reflect.DeepEqual(now, last) {
			last, since = now, time.Now()
		}
		return time.Since(since) > 3*time.Second
	})
}

func startSharded(t testing.TB, ranges int) (*cluster, *router.DB, *traffic) {
	c := startCluster(t, 3)
	c.run("split", cuts(ranges)...).succeeds()
	return c, c.dial(), startTraffic(c, ranges)
}

func (c *cluster) isWhole(ranges, replicas int) {
	c.t.Helper()
	c.run("check").prints(fmt.Sprintf("ok: %s, %s, no differences and no gaps\n", counted(ranges, "range"), counted(ranges*replicas, "replica")))
}

func TestGrowAndShrink(t *testing.T) {
	t.Parallel()
	const ranges = 48
	c, db, load := startSharded(t, ranges)
	stabilize := func(nodes int) {
		awaitBalance(t, db, nodes, 3)
		awaitStablePlacement(t, db)
		awaitBalance(t, db, nodes, 3)
		t.Logf("stable: %+v", nodesIn(t, db, router.NodeLive))
		load.flows()
	}
	for range 3 {
		c.join()
	}
	stabilize(6)

	// The first three go, and with them every address that the clients were given.
	for _, n := range c.nodes[:3] {
		drain := c.run("decommission", n.id())
		drain.prints("")
		drain.await("is decommissioned")
		n.fails(exitNoRestart, "has been decommissioned")
	}
	stabilize(3)
	load.stop()
	c.isWhole(ranges, 3)
}

func TestRollingRestart(t *testing.T) {
	t.Parallel()
	const ranges = 12
	c, db, load := startSharded(t, ranges)
	for i, n := range c.nodes {
		awaitBalance(t, db, 3, 3)
		n.stop()
		load.flows()
		if i > 0 { // clients and peers must find it again
			n.addr = reserveAddr(t)
		}
		n.start()
	}
	awaitBalance(t, db, 3, 3)
	load.flows()
	load.stop()
	c.isWhole(ranges, 3)
	for _, n := range nodesIn(t, db, router.NodeLive) {
		if i := slices.IndexFunc(c.nodes, func(own *node) bool { return own.addr == n.Addr }); i < 0 || c.nodes[i].id() != fmt.Sprint(n.ID) {
			t.Errorf("node %d is listed at %s", n.ID, n.Addr)
		}
	}
}

func TestDestroyedDisks(t *testing.T) {
	t.Parallel()
	const ranges = 12
	c, db, load := startSharded(t, ranges)
	destroy := func(n *node) {
		kill(n)
		must(t, os.RemoveAll(n.dir))
	}
	healed := func(dead int) {
		awaitBalance(t, db, 3, 3)
		if got := nodesIn(t, db, router.NodeDead); len(got) != dead {
			t.Errorf("%d nodes should be dead, not %+v", dead, got)
		}
		load.flows()
		eventually(t, "the system range is whole too", func() bool { return c.run("check").wait() == exitDone })
	}

	// At the same address, a new node shows that the old one will not be back.
	c.run("settings", "dead-after", "1h").succeeds()
	destroy(c.nodes[0])
	c.nodes[0].start()
	if id := c.nodes[0].id(); id != "4" {
		t.Errorf("the emptied directory came back as node %s", id)
	}
	healed(1)

	c.run("settings", "dead-after", "3s").succeeds()
	destroy(c.nodes[1])
	c.join()
	healed(2)
	load.stop()
	c.isWhole(ranges, 3)
}

func TestReplicationFollowsNodesAndSetting(t *testing.T) {
	t.Parallel()
	const ranges = 15
	c := startAlone(t)
	c.run("split", cuts(ranges)...).succeeds()
	db, load := c.dial(), startTraffic(c, ranges)
	c.join()
	c.join()
	awaitBalance(t, db, 3, 3)
	kill(c.nodes[0])
	load.flows()
	c.nodes[0].start()

	c.join()
	c.join()
	for _, replicas := range []int{5, 1} {
		c.run("settings", "replicas", fmt.Sprint(replicas)).succeeds()
		awaitBalance(t, db, 5, replicas)
		load.flows()
	}
	load.stop()
	c.isWhole(ranges, 1)
}
