package main

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

// listing is a command that fetches items and prints them, as a table or as objects of type J.
type listing[T, J any] struct {
	use, short string
	fetch      func(*router.DB, context.Context) ([]T, error)
	header     []string
	cells      func(T) []string
	object     func(T) J
}

func (l listing[T, J]) command() *cobra.Command {
	cmd := &cobra.Command{Use: l.use, Short: l.short, Args: argCount(0, 0)}
	c := clientFlags(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			items, err := l.fetch(db, ctx)
			if err != nil {
				return err
			}
			return buffered(cmd.OutOrStdout(), func(w io.Writer) error { return l.write(w, items, *asJSON) })
		})
	}
	return cmd
}

func (l listing[T, J]) write(w io.Writer, items []T, asJSON bool) (err error) {
	lines := jsonLines(w)
	t := newTable(w, l.header...)
	for _, item := range items {
		if asJSON {
			err = lines.Encode(l.object(item))
		} else {
			err = t.row(l.cells(item)...)
		}
		if err != nil {
			return err
		}
	}
	return t.flush()
}

type rangeJSON struct {
	ID router.RangeID `json:"id"`
	spanJSON
	Leader   router.NodeID   `json:"leader"`
	Replicas []router.NodeID `json:"replicas"`
	Bytes    int64           `json:"bytes"`
}

func rangesCommand() *cobra.Command {
	return listing[router.RangeInfo, rangeJSON]{
		use: "ranges", short: "List the ranges, in key order",
		fetch: (*router.DB).Ranges, header: rangeHeader(), cells: rangeCells,
		object: func(r router.RangeInfo) rangeJSON {
			return rangeJSON{r.ID, newSpanJSON(r.Start, r.End), r.Leader, r.Replicas, r.Bytes}
		},
	}.command()
}

func rangeHeader() []string { return []string{"RANGE", "START", "END", "LEADER", "REPLICAS", "SIZE"} }

func rangeCells(r router.RangeInfo) []string {
	leader := absent
	if r.Leader != 0 {
		leader = fmt.Sprint(r.Leader)
	}
	replicas := make([]string, len(r.Replicas))
	for i, node := range r.Replicas {
		replicas[i] = fmt.Sprint(node)
	}
	return []string{
		fmt.Sprint(r.ID), cellOr(r.Start, openStart), cellOr(r.End, openEnd),
		leader, strings.Join(replicas, ","), humanize.IBytes(uint64(max(r.Bytes, 0))),
	}
}

type nodeJSON struct {
	ID       router.NodeID    `json:"id"`
	Addr     string           `json:"addr"`
	State    router.NodeState `json:"state"`
	Replicas int              `json:"replicas"`
	Leaders  int              `json:"leaders"`
	Zone     string           `json:"zone,omitempty"`
}

func nodesCommand() *cobra.Command {
	return listing[router.NodeInfo, nodeJSON]{
		use: "nodes", short: "List the nodes",
		fetch:  (*router.DB).Nodes,
		header: []string{"NODE", "ADDRESS", "ZONE", "STATE", "REPLICAS", "LEADERS"},
		cells: func(n router.NodeInfo) []string {
			return []string{
				fmt.Sprint(n.ID), cell([]byte(n.Addr)), cellOr([]byte(n.Zone), absent),
				string(n.State), strconv.Itoa(n.Replicas), strconv.Itoa(n.Leaders),
			}
		},
		object: func(n router.NodeInfo) nodeJSON {
			return nodeJSON{n.ID, n.Addr, n.State, n.Replicas, n.Leaders, n.Zone}
		},
	}.command()
}
