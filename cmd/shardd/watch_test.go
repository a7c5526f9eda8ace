//go:build unix

package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

func TestWatch(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.run("put", "k/a", "old").prints("")
	text := c.run("watch", "--prefix", "k/", "--initial").start()
	lines := c.run("watch", "--prefix", "k/", "--json", "--hold", "copy", "--max-age", "7d").start()
	text.await("checkpoint")
	lines.await("}\n")
	c.run("put", "--quoted", `"k/\xff"`, "").prints("")
	c.run("put", "other", "1").prints("")
	c.run("delete", "k/a").prints("")

	text.await("delete  k/a\ncheckpoint")
	withoutCursors := regexp.MustCompile(`checkpoint  \S*\n?`).ReplaceAllString(text.stdout.String(), "")
	if want := "put  k/a  old\nput  \"k/\\xff\"  \"\"\ndelete  k/a\n"; withoutCursors != want {
		t.Errorf("got %q, want %q", withoutCursors, want)
	}
	const put, deletion = `"changes":[{"key_base64":"ay//","value":""}]}`, `"changes":[{"key":"k/a","deleted":true}]}`
	lines.await(deletion)
	lines.kill()
	var event eventJSON
	for line := range strings.Lines(lines.stdout.String()) {
		if strings.Contains(line, put) {
			must(t, json.Unmarshal([]byte(line), &event))
		}
	}

	resumed := c.run("watch", "--prefix", "k/", "--json", "--after", event.Cursor).start()
	resumed.await(deletion)
	if strings.Contains(resumed.stdout.String(), put) {
		t.Errorf("a change has come again:\n%s", &resumed.stdout)
	}
	c.run("watch", "--after", event.Cursor).fails(exitFailed, "bad cursor", "other keys")
	c.run("watch", "--after", "").fails(exitFailed, "bad cursor")
	c.run("watch", "--max-age", "1h").fails(exitFailed, "--hold")

	if listed := c.run("holds").succeeds(); !regexp.MustCompile(`copy +holding +\S+ +168h0m0s`).MatchString(listed) {
		t.Errorf("the holds are\n%s", listed)
	}
	command(t, c.addrs(), "holds", "release", "copy").prints("")
	c.run("holds").prints("")
}
