package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// These keep a status to about one screen. With --json it has all nodes, and longer lists.
const (
	statusNodes = 12
	statusRows  = 3
)

func writeStatus(w io.Writer, s *admin.Status) error {
	up := 0
	for _, n := range s.Nodes {
		if n.Up() {
			up++
		}
	}
	known, unknownSpans := s.Count()
	ranges := counted(known, "range")
	if unknownSpans > 0 {
		ranges = "more than " + ranges
	}
	fmt.Fprintf(w, "Cluster %v is %s: %d of %s up, %s.\n", s.Cluster, s.Verdict(), up, counted(len(s.Nodes), "node"), ranges)
	for _, p := range admin.Abridge(s.Problems) {
		writeProblem(w, p)
	}
	// Each part is a table, and its first row is the header.
	for _, part := range [][][]string{nodeRows(s), hotRangeRows(s), hotKeyRows(s), readerRows(s), lockRows(s)} {
		if len(part) == 1 {
			continue
		}
		fmt.Fprintln(w)
		t := newTable(w, part[0]...)
		for _, row := range part[1:] {
			if err := t.row(row...); err != nil {
				return err
			}
		}
		if err := t.flush(); err != nil {
			return err
		}
	}
	return nil
}

func writeProblem(w io.Writer, p admin.Problem) {
	text := p.Text
	if len(p.Ranges) > 0 && p.Severity != admin.Notice {
		text += " (" + rangeExamples(p) + ")"
	}
	const indent = "          "
	indented := func(s string) string { return strings.ReplaceAll(wrap(s, textWidth-len(indent)), "\n", "\n"+indent) }
	fmt.Fprintf(w, "\n%-*s%s\n%s%s\n", len(indent), strings.ToUpper(string(p.Severity)), indented(text), indent, indented(p.Advice))
}

func rangeExamples(p admin.Problem) string {
	names := make([]string, len(p.Ranges))
	for i, id := range p.Ranges {
		names[i] = fmt.Sprint(id)
		if id == kv.SystemRange {
			names[i] = "system"
		}
	}
	if p.RangeCount > len(names) {
		names = append(names, "...")
	}
	if len(names) == 1 {
		return admin.RangeName(p.Ranges[0])
	}
	return "ranges " + strings.Join(names, ", ")
}

// nodeRows lists the nodes. Of too many, it prefers those that some problem names.
func nodeRows(s *admin.Status) [][]string {
	nodes := slices.Clone(s.Nodes)
	if len(nodes) > statusNodes {
		blamed := map[kv.NodeID]int{}
		for _, p := range s.Problems {
			for _, id := range p.Nodes {
				blamed[id] = 1
			}
		}
		slices.SortStableFunc(nodes, func(a, b admin.NodeStatus) int { return cmp.Compare(blamed[b.ID()], blamed[a.ID()]) })
		nodes = nodes[:statusNodes]
	}
	rows := [][]string{{"NODE", "ADDRESS", "STATE", "LEADS", "DISK FREE", "CERT ENDS", "UPTIME", "VERSION"}}
	for _, n := range nodes {
		free, expiry, uptime, build := absent, absent, absent, absent
		if d := &n.Diagnostics; n.Up() {
			free, uptime, build = humanize.IBytes(uint64(d.FreeBytes)), admin.Duration(d.Uptime), cell([]byte(d.Build))
		}
		if at := n.CertificateExpiry(); !at.IsZero() {
			expiry = at.Format(time.DateOnly)
		}
		rows = append(rows, []string{
			fmt.Sprint(n.ID()), cell([]byte(n.Record.Address.Addr)), string(n.Condition()),
			fmt.Sprintf("%d of %d", n.Leaders, n.Replicas), free, expiry, uptime, build,
		})
	}
	if more := len(s.Nodes) - len(nodes); more > 0 {
		rows = append(rows, []string{fmt.Sprintf("and %d more, which --json lists", more)})
	}
	return rows
}

// firstRows returns a header, and a row for each of the first few items.
func firstRows[T any](items []T, header []string, cells func(T) []string) [][]string {
	rows := [][]string{header}
	for _, item := range items[:min(len(items), statusRows)] {
		rows = append(rows, cells(item))
	}
	return rows
}

func hotRangeRows(s *admin.Status) [][]string {
	return firstRows(s.HotRanges, []string{"HOT RANGE", "REQUESTS/S", "LEADER", "KEYS"}, func(r admin.RangeStatus) []string {
		return []string{fmt.Sprint(r.ID), humanize.Comma(int64(r.Load)), fmt.Sprint(r.Leader), r.Span.String()}
	})
}

func hotKeyRows(s *admin.Status) [][]string {
	return firstRows(s.HotKeys, []string{"HOT KEY", "REQUESTS/S", "RANGE"}, func(hot api.HotKey) []string {
		return []string{kv.Quote(hot.Key), humanize.Comma(int64(hot.Rate)), fmt.Sprint(s.RangeOf(hot.Key).ID)}
	})
}

func readerRows(s *admin.Status) [][]string {
	return firstRows(s.Readers, []string{"OLDEST READER", "OPEN", "IDLE"}, func(r api.Reader) []string {
		return []string{r.Owner(), admin.Duration(r.Age), admin.Duration(r.Idle)}
	})
}

func lockRows(s *admin.Status) [][]string {
	return firstRows(s.Locks, []string{"LOCKED KEY", "HOLDER", "HELD", "WAITING"}, func(l api.Lock) []string {
		waiting := strconv.Itoa(l.Waiting)
		if names := l.WaiterNames(); len(names) > statusRows {
			waiting += ": " + strings.Join(names[:statusRows], ", ") + ", ..."
		} else if len(names) > 0 {
			waiting += ": " + strings.Join(names, ", ")
		}
		return []string{kv.Quote(l.Key), l.Holder.Name, admin.Duration(l.Held), waiting}
	})
}
