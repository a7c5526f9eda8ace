package main

import (
	"strings"
	"testing"
)

// Node 4 starts with an empty directory, and only a snapshot can create a replica.
func TestStateMachineRestartsAndGainsAMemberBySnapshot(t *testing.T) {
	const want = `started: node 1 has 300 users and voters [1 2 3], and user 17 is "user 17"
started: node 2 has 300 users and voters [1 2 3], and user 17 is "user 17"
started: node 3 has 300 users and voters [1 2 3], and user 17 is "user 17"
restarted: node 1 has 600 users and voters [1 2 3], and user 17 is "user 17"
restarted: node 2 has 600 users and voters [1 2 3], and user 17 is "user 17"
restarted: node 3 has 600 users and voters [1 2 3], and user 17 is "user 17"
node 4 joined: node 1 has 600 users and voters [1 2 3 4], and user 17 is "user 17"
node 4 joined: node 2 has 600 users and voters [1 2 3 4], and user 17 is "user 17"
node 4 joined: node 3 has 600 users and voters [1 2 3 4], and user 17 is "user 17"
node 4 joined: node 4 has 600 users and voters [1 2 3 4], and user 17 is "user 17"
node 1 is down: node 2 has 900 users and voters [1 2 3 4], and user 17 is "user 17"
node 1 is down: node 3 has 900 users and voters [1 2 3 4], and user 17 is "user 17"
node 1 is down: node 4 has 900 users and voters [1 2 3 4], and user 17 is "user 17"
`
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil {
		t.Fatal(err)
	}
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
}
