package settings

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Value converts a setting to and from text. A failed Set changes nothing.
type Value interface {
	Set(text string) error
	// String returns text that Set reads back exactly.
	String() string
}

type factor struct{ n *int }

func (v factor) String() string { return strconv.Itoa(*v.n) }

func (v factor) Set(text string) error {
	if text != "1" && text != "3" && text != "5" {
		return errors.New("the replication factor must be 1, 3 or 5; an even one survives no more failures than the odd one below it")
	}
	*v.n = int(text[0] - '0')
	return nil
}

type toggle struct{ on *bool }

func (v toggle) String() string {
	if *v.on {
		return "on"
	}
	return "off"
}

func (v toggle) Set(text string) error {
	switch text {
	case "on", "true", "yes", "1":
		*v.on = true
	case "off", "false", "no", "0":
		*v.on = false
	default:
		return errors.New("write on or off")
	}
	return nil
}

type count struct {
	n         *int
	low, high int
}

func (v count) String() string { return strconv.Itoa(*v.n) }

func (v count) Set(text string) error {
	n, err := strconv.Atoi(strings.NewReplacer(",", "", "_", "").Replace(strings.TrimSuffix(text, "/s")))
	if err != nil || n < v.low || n > v.high {
		return fmt.Errorf("write a whole number from %d to %d", v.low, v.high)
	}
	*v.n = n
	return nil
}

type size struct {
	bytes     *int64
	low, high int64
}

func (v size) String() string {
	for _, unit := range []struct {
		name  string
		bytes int64
	}{{"GiB", 1 << 30}, {"MiB", 1 << 20}, {"GB", 1e9}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}} {
		if *v.bytes%unit.bytes == 0 {
			return fmt.Sprint(*v.bytes/unit.bytes, unit.name)
		}
	}
	return fmt.Sprint(*v.bytes, "B")
}

func (v size) Set(text string) error {
	n, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil || n < uint64(v.low) || n > uint64(v.high) {
		return fmt.Errorf("write a size from %v to %v, such as 64MiB", size{bytes: &v.low}, size{bytes: &v.high})
	}
	*v.bytes = int64(n)
	return nil
}

type period struct {
	d         *time.Duration
	low, high time.Duration
}

const day = 24 * time.Hour

func (v period) String() string {
	if *v.d%day == 0 {
		return fmt.Sprintf("%dd", *v.d/day)
	}
	return strings.Replace(strings.Replace(v.d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

var spelledUnits = strings.NewReplacer(" ", "", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "days", "d", "day", "d")

// ParsePeriod is time.ParseDuration, with whole days, and seconds for a bare number.
func ParsePeriod(text string) (time.Duration, error) {
	text = spelledUnits.Replace(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * day, err
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	return time.ParseDuration(text)
}

func (v period) Set(text string) error {
	d, err := ParsePeriod(text)
	if err != nil || d < v.low || d > v.high {
		return fmt.Errorf("write a time from %v to %v, such as 90s or 5m", period{d: &v.low}, period{d: &v.high})
	}
	*v.d = d
	return nil
}
