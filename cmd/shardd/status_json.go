package main

import (
	"math"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/router"
)

// statusJSON is what status --json prints. Its lists are never null.
type statusJSON struct {
	Cluster   string           `json:"cluster"`
	Status    admin.Verdict    `json:"status"`
	Problems  []admin.Problem  `json:"problems"`
	Nodes     []nodeStatusJSON `json:"nodes"`
	Ranges    rangeCountsJSON  `json:"ranges"`
	HotRanges []hotRangeJSON   `json:"hot_ranges"`
	HotKeys   []hotKeyJSON     `json:"hot_keys"`
	Readers   []readerJSON     `json:"readers"`
	Locks     []lockJSON       `json:"locks"`
}

type nodeStatusJSON struct {
	nodeJSON
	// The rest is left out if the node is down.
	*liveNodeJSON
}

type liveNodeJSON struct {
	Version           string    `json:"version"`
	UptimeSeconds     int64     `json:"uptime_seconds"`
	DiskFreeBytes     int64     `json:"disk_free_bytes"`
	DiskReserveBytes  int64     `json:"disk_reserve_bytes"`
	Clients           int       `json:"clients"`
	CertificateExpiry time.Time `json:"certificate_expiry,omitzero"`
	DamagedFiles      []string  `json:"damaged_files,omitempty"`
}

// rangeCountsJSON counts user ranges.
type rangeCountsJSON struct {
	Total           int          `json:"total"`
	NoQuorum        int          `json:"no_quorum"`
	Leaderless      int          `json:"leaderless"`
	UnderReplicated int          `json:"under_replicated"`
	UnknownSpans    int          `json:"unknown_spans"`
	System          admin.Health `json:"system"`
}

type hotRangeJSON struct {
	ID router.RangeID `json:"id"`
	spanJSON
	Leader router.NodeID `json:"leader"`
	Rate   float64       `json:"requests_per_second"`
}

type rangeKeyJSON struct {
	Key       *string        `json:"key,omitempty"`
	KeyBase64 []byte         `json:"key_base64,omitempty"`
	Range     router.RangeID `json:"range"`
}

func newRangeKeyJSON(key []byte, id router.RangeID) rangeKeyJSON {
	text, base64 := textOrBase64(key)
	return rangeKeyJSON{text, base64, id}
}

type hotKeyJSON struct {
	rangeKeyJSON
	Rate float64 `json:"requests_per_second"`
}

type readerJSON struct {
	Client      string `json:"client,omitempty"`
	Hold        string `json:"hold,omitempty"`
	AgeSeconds  int64  `json:"age_seconds"`
	IdleSeconds int64  `json:"idle_seconds"`
}

type lockJSON struct {
	rangeKeyJSON
	Holder      string   `json:"holder"`
	HeldSeconds float64  `json:"held_seconds"`
	Waiting     int      `json:"waiting"`
	Waiters     []string `json:"waiters"`
}

func newStatusJSON(s *admin.Status) statusJSON {
	return statusJSON{
		Cluster: s.Cluster.String(), Status: s.Verdict(), Problems: append([]admin.Problem{}, s.Problems...),
		Nodes: convertAll(s.Nodes, newNodeStatusJSON), Ranges: countRanges(s),
		HotRanges: convertAll(s.HotRanges, func(r admin.RangeStatus) hotRangeJSON {
			return hotRangeJSON{r.ID, newSpanJSON(r.Span.Start, r.Span.End), r.Leader, math.Round(r.Load)}
		}),
		HotKeys: convertAll(s.HotKeys, func(hot api.HotKey) hotKeyJSON {
			return hotKeyJSON{newRangeKeyJSON(hot.Key, s.RangeOf(hot.Key).ID), math.Round(hot.Rate)}
		}),
		Readers: convertAll(s.Readers, func(r api.Reader) readerJSON {
			return readerJSON{r.Client.Name, r.Hold, int64(r.Age.Seconds()), int64(r.Idle.Seconds())}
		}),
		Locks: convertAll(s.Locks, func(l api.Lock) lockJSON {
			return lockJSON{newRangeKeyJSON(l.Key, l.Range), l.Holder.Name, l.Held.Seconds(), l.Waiting, l.WaiterNames()}
		}),
	}
}

func newNodeStatusJSON(n admin.NodeStatus) nodeStatusJSON {
	j := nodeStatusJSON{nodeJSON: nodeJSON{n.ID(), n.Record.Address.Addr, n.Condition(), n.Replicas, n.Leaders, n.Record.Zone}}
	if d := &n.Diagnostics; n.Up() {
		j.liveNodeJSON = &liveNodeJSON{d.Build, int64(d.Uptime.Seconds()), d.FreeBytes, d.ReserveBytes, d.Clients, n.CertificateExpiry(), d.DamagedFiles}
	}
	return j
}

func countRanges(s *admin.Status) rangeCountsJSON {
	counts := map[admin.Health]int{}
	for _, r := range s.Ranges {
		counts[r.Health]++
	}
	total, unknownSpans := s.Count()
	return rangeCountsJSON{
		Total: total, NoQuorum: counts[admin.NoQuorum] - unknownSpans, Leaderless: counts[admin.Leaderless],
		UnderReplicated: counts[admin.UnderReplicated], UnknownSpans: unknownSpans, System: s.System.Health,
	}
}

// convertAll never returns nil.
func convertAll[T, J any](items []T, convert func(T) J) []J {
	converted := make([]J, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
