package encodings

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

var rerecord = flag.Bool("record", false, "write the records of the versions that have not been released")

// released holds the SHA-256 of each record that has been released, and so never changes.
var released = map[string]string{
	"format-1":   "b9a8e2641305a4c8a549996d9ec349b6f748fdae3739526575a1b374c396bf9d",
	"protocol-1": "53ad0154057c0af675e3fe64bff72ddf6586e9ac1a7d348f0c4782fc7232cf9d",
}

// scope says which versions cover an encoding.
type scope uint8

const (
	sent scope = 1 << iota
	stored
)

// description holds a line for each encoding.
type description map[string]scope

func (d description) add(s scope, format string, args ...any) { d[fmt.Sprintf(format, args...)] |= s }

func (d description) lines(s scope) (lines []string) {
	for line, its := range d {
		if its&s != 0 {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return lines
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func recordPath(name string) string { return "testdata/" + name + ".txt" }

func TestEncodingsChangeOnlyWithTheirVersion(t *testing.T) {
	d := description{}
	describeSource(t, d)
	describeSamples(t, d)
	d.add(sent, "snapshots=hold the records of format %d", store.FormatVersion)
	compareWithRecord(t, fmt.Sprint("protocol-", rpc.Protocol), "rpc.Protocol", d.lines(sent))
	compareWithRecord(t, fmt.Sprint("format-", store.FormatVersion), "store.FormatVersion", d.lines(stored))
}

func compareWithRecord(t *testing.T, name, constant string, lines []string) {
	advice := "It has not been released, so record it again: go test ./internal/tools/encodings -record"
	if released[name] != "" {
		advice = "It has been released, so raise " + constant + ", and then run: go test ./internal/tools/encodings -record"
	} else if *rerecord {
		must(t, os.WriteFile(recordPath(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	record, err := os.ReadFile(recordPath(name))
	if err != nil {
		t.Errorf("%v\n%s", err, advice)
		return
	}
	if changes := diff(strings.Split(strings.TrimSpace(string(record)), "\n"), lines); len(changes) > 0 {
		t.Errorf("the encodings differ from those of %s:\n%s\n%s", name, strings.Join(changes, "\n"), advice)
	}
}

func TestReleasedRecordsAreUnchanged(t *testing.T) {
	for name, want := range released {
		record, err := os.ReadFile(recordPath(name))
		must(t, err)
		if got := fmt.Sprintf("%x", sha256.Sum256(record)); got != want {
			t.Errorf("%s has the SHA-256 %s, but was released with %s", recordPath(name), got, want)
		}
	}
}

// label matches the names in a line. They are not encoded, so they may change.
var label = regexp.MustCompile(`\w+=`)

// renamed reports whether two lines differ only in names, none of which has moved to another's place.
func renamed(old, now string) bool {
	if label.ReplaceAllString(old, "=") != label.ReplaceAllString(now, "=") {
		return false
	}
	var gone, come []string
	names := label.FindAllString(now, -1)
	for i, name := range label.FindAllString(old, -1) {
		if name != names[i] {
			gone, come = append(gone, name), append(come, names[i])
		}
	}
	return !slices.ContainsFunc(gone, func(name string) bool { return slices.Contains(come, name) })
}

// diff returns the lines that have no counterpart on the other side.
func diff(old, now []string) (changes []string) {
	added := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return slices.Contains(old, line) })
	for _, line := range old {
		if slices.Contains(now, line) {
			continue
		}
		if i := slices.IndexFunc(added, func(other string) bool { return renamed(line, other) }); i >= 0 {
			added = slices.Delete(added, i, i+1)
		} else {
			changes = append(changes, "- "+line)
		}
	}
	for _, line := range added {
		changes = append(changes, "+ "+line)
	}
	return changes
}

func TestOnlyARenamingIsNoChange(t *testing.T) {
	const position = "Position={Index=uint64 Term=uint64}"
	for line, changed := range map[string]bool{
		position:                                       false,
		"Place={Offset=uint64 Term=uint64}":            false,
		"Position={Term=uint64 Index=uint64}":          true,
		"Position={Index=uint64 Term=string}":          true,
		"Position={Index=uint64}":                      true,
		"Position={Index=uint64 Term=uint64 New=bool}": true,
	} {
		if changes := diff([]string{position}, []string{line}); (len(changes) > 0) != changed {
			t.Errorf("%s gives the changes %q", line, changes)
		}
	}
}
