package dashboard

import (
	"math"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/kv"
)

// activityRows is how many of each thing the page lists.
const activityRows = 5

// Activity is what the cluster's clients are doing, as shardd status lists it.
type Activity struct {
	HotRanges []HotSpot `json:"hotRanges,omitempty"`
	HotKeys   []HotSpot `json:"hotKeys,omitempty"`
	Readers   []Reader  `json:"readers,omitempty"`
	Locks     []Lock    `json:"locks,omitempty"`
}

// HotSpot is a key, or all the keys of a range.
type HotSpot struct {
	Keys  string     `json:"keys"`
	Range kv.RangeID `json:"range"`
	Rate  float64    `json:"rate"`
}

// Reader is one that old versions are kept for.
type Reader struct {
	Owner string `json:"owner"`
	Age   string `json:"age"`
	Idle  string `json:"idle"`
}

// Lock is a key that a transaction holds.
type Lock struct {
	Key     string     `json:"key"`
	Range   kv.RangeID `json:"range"`
	Holder  string     `json:"holder"`
	Held    string     `json:"held"`
	Waiting int        `json:"waiting"`
	Waiters []string   `json:"waiters"`
}

func newActivity(s *admin.Status) (a Activity) {
	for _, r := range firstRows(s.HotRanges) {
		a.HotRanges = append(a.HotRanges, HotSpot{r.Span.String(), r.ID, math.Round(r.Load)})
	}
	for _, hot := range firstRows(s.HotKeys) {
		a.HotKeys = append(a.HotKeys, HotSpot{kv.Quote(hot.Key), s.RangeOf(hot.Key).ID, math.Round(hot.Rate)})
	}
	for _, r := range firstRows(s.Readers) {
		a.Readers = append(a.Readers, Reader{r.Owner(), admin.Duration(r.Age), admin.Duration(r.Idle)})
	}
	for _, l := range firstRows(s.Locks) {
		a.Locks = append(a.Locks, Lock{kv.Quote(l.Key), l.Range, l.Holder.Name, admin.Duration(l.Held), l.Waiting, l.WaiterNames()})
	}
	return a
}

func firstRows[T any](items []T) []T { return items[:min(len(items), activityRows)] }
