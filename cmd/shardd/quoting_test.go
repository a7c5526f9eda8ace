//go:build unix

package main

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shardd/shardd/tuple"
)

func TestQuotedReadsBackWhateverTablesPrint(t *testing.T) {
	pieces := []string{"a", " ", `"`, `\`, "`", "'", "\x00", "\n", "\xff", "é", "\ufffd", "\u202e", "-", openStart, openEnd}
	random, q := rand.New(rand.NewPCG(7, 7)), quoting{quoted: true}
	for range 5000 {
		var want []byte
		for range random.IntN(4) {
			want = append(want, pieces[random.IntN(len(pieces))]...)
		}
		if got, err := q.bytes(cell(want)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%q is printed as %s, and read as %q (%v)", want, cell(want), got, err)
		}
		for _, open := range []string{openStart, openEnd} {
			for _, text := range []string{cell(want), cellOr(want, open)} {
				if got, err := q.bound(text, open); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%q is printed as %s, and read as the bound %q (%v)", want, text, got, err)
				}
			}
		}
	}
	for _, text := range []string{`"`, `"a`, `"a"b`, `"a"...`, `"\q"`, `"\x0"`, "\"\xff\""} {
		if got, err := q.bytes(text); err == nil {
			t.Errorf("%q is read as %q", text, got)
		}
	}
}

func TestQuotedNamesAnyKey(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	name := func(s string) string { return cell(tuple.AppendString(nil, s, tuple.Asc)) }
	for _, key := range []string{"user1", "user10", "user2"} {
		c.run("put", "--quoted", name(key), `"v\x00"`).prints("")
	}
	c.run("put", "--quoted", "plain", `""`).prints("")
	c.run("get", "--quoted", name("user1")).prints("v\x00")
	c.run("get", name("user1")).fails(exitNotFound)
	c.run("get", "--quoted", `"user`).fails(exitFailed, "is not quoted as tables quote")

	c.run("split", "--quoted", name("user10")).prints("")
	if table := c.run("ranges").succeeds(); strings.Count(table, name("user10")) != 2 {
		t.Errorf("after a split at %s, the ranges are\n%s", name("user10"), table)
	}
	c.run("transfer", "--quoted", name("user10"), "1").prints("")
	c.run("merge", "--quoted", name("user10")).prints("")
	c.isWhole(1, 1)

	c.run("delete", "--quoted", "--prefix", `""`).fails(exitFailed, "nothing was deleted")
	c.run("delete", "--quoted", "plain").prints("")
	c.run("delete", "--quoted", "--prefix", name("user1")).prints("")
	c.run("scan", "--quoted", "--from", openStart, "--to", name("user2")).matches(`KEY +VALUE\n"\S*user10\S*" +"v\\x00"\n`)
}

func TestSpanDeleteSaysItsBounds(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	for flags, want := range map[string]struct{ message, object string }{
		"--prefix a/":                  {"deleted all keys from a/ and below a0", `{"start":"a/","end":"a0"}`},
		`--quoted --from "\xff\x00"`:   {`deleted all keys from "\xff\x00" and below (max)`, `{"start_base64":"/wA=","end":""}`},
		"--prefix a --from ab --to zz": {"deleted all keys from ab and below b", `{"start":"ab","end":"b"}`},
		"--prefix a --from c":          {"deleted nothing, as no key is both from c and below b", `{"start":"c","end":"b"}`},
		"--all":                        {"deleted all keys from (min) and below (max)", `{"start":"","end":""}`},
	} {
		c.run("delete", strings.Fields(flags)...).fails(exitDone, want.message+"\n")
		c.run("delete", strings.Fields(flags+" --json")...).prints(want.object + "\n")
	}
}
