package settings

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

func TestAcceptsWhatPeopleType(t *testing.T) {
	for _, c := range [][4]string{
		{"replicas", " 5 ", "replicas", "5"},
		{"Range_Max_Size", "64 MiB", "range-max-size", "64MiB"},
		{"range.max.size", "64mb", "range-max-size", "64MB"},
		{"range-max-size", "1.5GiB", "range-max-size", "1536MiB"},
		{"range-max-size", "100,001", "range-max-size", "100001B"},
		{"snapshot-rate", "100 MB/s", "snapshot-rate", "100MB"},
		{"auto split", "OFF", "auto-split", "off"},
		{"auto-merge", "true", "auto-merge", "on"},
		{"split-load", "10,000/s", "split-load", "10000"},
		{"dead-after", "90", "dead-after", "1m30s"},
		{"dead-after", "10 minutes", "dead-after", "10m"},
		{"merge-after", "1h 30min", "merge-after", "1h30m"},
		{"history", "2 days", "history", "2d"},
		{"history", "Default", "history", "30s"},
	} {
		name, value, err := Check(c[0], c[1])
		if err != nil || name != c[2] || value != c[3] {
			t.Errorf("Check(%q, %q) = %q, %q, %v; want %q, %q", c[0], c[1], name, value, err, c[2], c[3])
		}
		if _, again, err := Check(name, value); err != nil || again != value {
			t.Errorf("%s is stored as %q, which reads back as %q, %v", name, value, again, err)
		}
	}
}

func TestRefusesWithTheReason(t *testing.T) {
	for _, c := range [][3]string{
		{"colour", "red", "choose from replicas, range-max-size"},
		{"replicas", "2", "must be 1, 3 or 5"},
		{"replicas", "7", "must be 1, 3 or 5"},
		{"range-max-size", "", "from 64KiB to 8GiB"},
		{"range-max-size", "64", "from 64KiB to 8GiB"},
		{"range-max-size", "-1MiB", "from 64KiB to 8GiB"},
		{"range-max-size", "lots", "from 64KiB to 8GiB"},
		{"range-max-size", "99999 EiB", "from 64KiB to 8GiB"},
		{"auto-split", "maybe", "on or off"},
		{"max-moves", "0", "from 2 to 1024"},
		{"dead-after", "1ms", "from 3s to 365d"},
		{"dead-after", "nan", "from 3s to 365d"},
		{"history", "9999999d", "from 5s to 30d"},
	} {
		if _, _, err := Check(c[0], c[1]); !errors.Is(err, kv.ErrInvalid) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("Check(%q, %q) = %v; want a refusal with %q", c[0], c[1], err, c[2])
		}
	}
}

func TestWithOverridesOnlyWhatItUnderstands(t *testing.T) {
	want := Defaults
	want.RangeMaxBytes, want.AutoSplit, want.DeadAfter = 1<<20, false, 48*time.Hour
	got := Defaults.With(map[string]string{"range-max-size": "1MiB", "auto-split": "off", "dead-after": "2d", "replicas": "9", "later": "on"})
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestDefaultsPassTheirChecks(t *testing.T) {
	var read Settings
	stored := map[string]string{}
	for _, s := range new(Defaults).List() {
		stored[s.Name] = s.Value.String()
	}
	read = read.With(stored)
	if read != Defaults {
		t.Errorf("the defaults read back as %+v", read)
	}
}
