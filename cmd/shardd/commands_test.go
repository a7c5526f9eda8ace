//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

// matches expects all that the process prints to match a pattern.
func (p *process) matches(pattern string) {
	p.t.Helper()
	if got := p.succeeds(); !regexp.MustCompile(`\A` + pattern + `\z`).MatchString(got) {
		p.t.Errorf("%v printed\n%s\nwhich does not match\n%s", p, got, pattern)
	}
}

func TestPutGetDelete(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.run("get", "k").fails(exitNotFound, `key not found: "k"`)
	for _, value := range []string{"hello", "", "-5"} {
		c.run("put", "--", "k", value).prints("")
		c.run("get", "k").prints(value)
	}
	longestKey, largestValue := strings.Repeat("k", router.MaxKeySize), strings.Repeat("\x00\xff\r\n", router.MaxValueSize/4)
	c.run("put", longestKey).withInput(strings.NewReader(largestValue)).prints("")
	c.run("delete", "k").prints("")
	c.run("delete", "k").prints("")

	n := c.nodes[0]
	n.signal(os.Interrupt).prints("")
	n.start()
	c.run("get", longestKey).prints(largestValue)
	c.run("get", "k").fails(exitNotFound)
	// The flag beats the variable, and one address that answers is enough.
	offline(t, "get", "k", "--addr", reserveAddr(t)+" , "+n.addr).fails(exitNotFound)
}

func TestScan(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.run("scan").prints("")
	db := c.dial()
	for key, value := range map[string]string{"a": "1", "b/1": "", "b/2": "<x> é", "c\td": "\x1b[2J\n", "\xff\x00": "\xfe"} {
		must(t, db.Put(t.Context(), []byte(key), []byte(value)))
	}
	c.run("split", "b/2").prints("")

	c.run("scan").prints(lines(
		`KEY         VALUE`,
		`a           1`,
		`b/1         ""`,
		`b/2         <x> é`,
		`"c\td"      "\x1b[2J\n"`,
		`"\xff\x00"  "\xfe"`,
	))
	a, b1, b2, cd, ff := `{"key":"a","value":"1"}`, `{"key":"b/1","value":""}`, `{"key":"b/2","value":"<x> é"}`,
		`{"key":"c\td","value":"\u001b[2J\n"}`, `{"key_base64":"/wA=","value_base64":"/g=="}`
	for flags, want := range map[string]string{
		"":                              lines(a, b1, b2, cd, ff),
		"--from b/1 --to c":             lines(b1, b2),
		"--to b/1":                      lines(a),
		"--prefix b/ --reverse":         lines(b2, b1),
		"--prefix b/ --from b/2 --to z": lines(b2),
		"--prefix b/ --from x":          "",
		"--prefix \xff":                 lines(ff),
		"--reverse --limit 2":           lines(ff, cd),
		"--limit 0":                     "",
	} {
		c.run("scan", append(strings.Fields(flags), "--json")...).prints(want)
	}

	p := c.run("scan")
	p.cmd.Stdout = closedPipe(t)
	if status := p.wait(); status == exitDone || p.stderr.String() != "" {
		t.Errorf("into a closed pipe, scan exited with %d and said %q", status, &p.stderr)
	}
}

func TestRangesNodesAndTransfer(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "--zone", "east")
	c.run("split", "m", "\xff", "m").prints("")
	c.run("split", "m").prints("")
	c.run("put", "a", strings.Repeat("v", 2000)).prints("")
	for key, node := range map[string]string{"": "2", "p": "n3", "\xff": "Node 3"} {
		c.run("transfer", key, node).prints("")
	}

	c.run("ranges", "--json").matches(lines(
		`{"id":\d+,"start":"","end":"m","leader":2,"replicas":\[1,2,3\],"bytes":2\d\d\d}`,
		`{"id":\d+,"start":"m","end_base64":"/w==","leader":3,"replicas":\[1,2,3\],"bytes":0}`,
		`{"id":\d+,"start_base64":"/w==","end":"","leader":3,"replicas":\[1,2,3\],"bytes":0}`,
	))
	c.run("ranges").matches(lines(
		`RANGE  START   END     LEADER  REPLICAS  SIZE`,
		`\d      \(min\)   m       2       1,2,3     2.0 KiB`,
		`\d      m       "\\xff"  3       1,2,3     0 B`,
		`\d      "\\xff"  \(max\)   3       1,2,3     0 B`,
	))

	slices.SortFunc(c.nodes, func(a, b *node) int { return strings.Compare(a.id(), b.id()) })
	objects, table := "", "NODE  ADDRESS +ZONE  STATE  REPLICAS  LEADERS\n"
	for leaders, n := range c.nodes {
		objects += fmt.Sprintf(`{"id":%s,"addr":%q,"state":"live","replicas":3,"leaders":%d,"zone":"east"}`+"\n", n.id(), n.addr, leaders)
		table += fmt.Sprintf("%s     %s +east  live   3         %d\n", n.id(), n.addr, leaders)
	}
	c.run("nodes", "--json").prints(objects)
	c.run("nodes").matches(table)
	c.run("check").prints("ok: 3 ranges, 9 replicas, no differences and no gaps\n")
}

func TestSplitSaysThatItHasNoQuorumAndWaits(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	kill(c.nodes[1:]...)
	split := c.run("split", "--timeout", "5m", "m").start()
	split.await("has no quorum")
	c.nodes[1].start()
	split.succeeds()
}

func TestSplitAtManyKeys(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	var keys []string
	for i := range 4 * bulk.SplitWidth {
		keys = append(keys, fmt.Sprint(i)) // not in key order
	}
	c.run("split", keys...).prints("")

	var starts []string
	for line := range strings.Lines(c.run("ranges", "--json").succeeds()) {
		var r struct{ Start string }
		must(t, json.Unmarshal([]byte(line), &r))
		starts = append(starts, r.Start)
	}
	if want := slices.Sorted(slices.Values(append(keys, ""))); !slices.Equal(starts, want) {
		t.Errorf("ranges start at %q, want %q", starts, want)
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	offline(t, "version").matches(lines(`shardd \S+`, `built with go.+ for \w+/\w+`, fmt.Sprint("data format ", store.FormatVersion), fmt.Sprint("protocol ", rpc.Protocol)))
}
