package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/monitor/dashboard"
)

// The story changes only the load, the nodes and some settings. Every split, move,
// election and merge in its chapters is the cluster's own doing.

const (
	// fullRate is writes a second: enough to show, and little enough to leave a laptop cool.
	fullRate = 2400
	// A range splits above one of this many shares of the writes.
	loadShares = 8
	// leastSplitLoad gives a range's load statistics the samples that they need.
	leastSplitLoad = 40
	// hotShares is the reads of the hot spot, in those shares.
	hotShares = 10
	deadAfter = 6 * time.Second
	// chapterTimeout is when a chapter ends though what it waits for has not come.
	chapterTimeout = 30 * time.Second
)

// Chapter is a part of the story, as it is told.
type Chapter struct {
	Title string `json:"title"`
	Text  string `json:"text"`
	// Number counts from 1 to Of. Both are zero before the first chapter and after the last.
	Number int `json:"number"`
	Of     int `json:"of"`
}

// scene is a chapter and how to stage it.
type scene struct {
	Chapter
	shows []api.EventKind
	// showsEarlierEvents is set if it shows such events from before its beginning too.
	showsEarlierEvents bool
	// minDuration leaves time to read. After that, the scene lasts until it is done, if that is set.
	minDuration time.Duration
	done        func(*dashboard.View) bool
	// The rest are optional too. begin is tried at each frame until it succeeds, and
	// onFrame runs at every frame from then on.
	skip    func(*dashboard.View) bool
	begin   func(context.Context) error
	onFrame func(context.Context, *Frame) error
}

// The places of scenes. The chapters lie between the rewind and the epilogue.
const (
	rewindScene = iota
	firstChapter
)

func (s *story) writeScenes() {
	d := s.demo
	s.scenes = []scene{{
		Chapter: Chapter{Title: "Back to the beginning",
			Text: "The demo restarts the nodes that are down, and merges the ranges back into one."},
		begin: func(ctx context.Context) error {
			d.load.writes.set(0)
			d.load.reads.set(0)
			s.victim = 0
			return errors.Join(d.cluster.restartAll(), s.set(ctx, "split-load", "default"))
		},
		onFrame: s.mergePairs,
		done:    func(v *dashboard.View) bool { return v.Ranges == 1 },
	}, {
		Chapter: Chapter{Title: "One range takes every write",
			Text: "A range is a span of keys, copied to three nodes that agree on each write by Raft. One copy leads, and every write goes through it. A new cluster has a single range."},
		minDuration: 8 * time.Second,
		begin: func(ctx context.Context) error {
			s.told = telling{}
			d.load.writes.set(fullRate)
			return errors.Join(s.set(ctx, "split-load", "default"), s.set(ctx, "merge-after", "default"), s.set(ctx, "dead-after", deadAfter.String()))
		},
	}, {
		Chapter: Chapter{Title: "Under load, it splits",
			Text: "A busy range picks a key that divides its requests, and becomes two Raft groups. No data moves and no write fails. The halves do the same, until none is too busy."},
		shows:       []api.EventKind{api.EventSplit},
		minDuration: 8 * time.Second, onFrame: s.fitSplitLoad,
		done: func(v *dashboard.View) bool { return v.Ranges >= loadShares && s.splitsAreDone(v) },
	}, {
		Chapter: Chapter{Title: "Leaders spread",
			Text: "Each range has its own leader, so every node can lead some, and the work is shared. That is Multi-Raft. The cluster has been evening out leaders and copies as it split."},
		minDuration: 7 * time.Second, done: leadersAreEven,
		shows: []api.EventKind{api.EventTransfer}, showsEarlierEvents: true,
		skip: func(v *dashboard.View) bool { return len(v.Nodes) == 1 },
	}, {
		Chapter: Chapter{Title: "A hot spot is split off",
			Text: "Readers now crowd onto four neighbouring keys. Their range splits until each is in a range of its own, so that different nodes can serve them."},
		shows:       []api.EventKind{api.EventSplit},
		minDuration: 10 * time.Second,
		begin:       func(context.Context) error { return d.moveHotSpot() },
		done:        func(v *dashboard.View) bool { return v.Ranges >= s.viewAtSceneStart.Ranges+hotKeys-1 },
	}, {
		Chapter: Chapter{Title: "A node dies",
			Text: "It stops without warning. Each range that it led elects a leader from its two other copies, and writes go on. If it stays away, spare nodes rebuild its copies."},
		shows:       []api.EventKind{api.EventDown, api.EventElection, api.EventDead},
		minDuration: deadAfter + 4*time.Second,
		skip: func(v *dashboard.View) bool {
			return len(v.Nodes) < fullReplication || len(v.Nodes) > d.Nodes() || slices.ContainsFunc(v.Nodes, func(n dashboard.Node) bool { return !n.Up })
		},
		begin: func(context.Context) error {
			s.victim = s.viewAtSceneStart.Nodes[len(s.viewAtSceneStart.Nodes)-1].ID
			return d.cluster.kill(s.victim)
		},
		done: func(v *dashboard.View) bool { return v.Health == admin.Healthy || len(v.Nodes) == fullReplication },
	}, {
		Chapter: Chapter{Title: "A new node joins, and fills",
			Text: "It starts empty, with one address to call. Ranges copy themselves to it while they serve, and then hand it its share of the leading."},
		shows:       []api.EventKind{api.EventJoin, api.EventMove},
		minDuration: 8 * time.Second,
		skip:        func(*dashboard.View) bool { return d.Nodes() >= MaxNodes },
		begin:       func(context.Context) error { return d.cluster.add() },
		done: func(v *dashboard.View) bool {
			return len(v.Nodes) > len(s.viewAtSceneStart.Nodes) && v.Nodes[len(v.Nodes)-1].Replicas > 0 && leadersAreEven(v)
		},
	}, {
		Chapter: Chapter{Title: "Cold ranges merge",
			Text: "The load falls to a trickle. Neighbours that are small and quiet move to the same nodes, and become one range again."},
		shows:       []api.EventKind{api.EventMerge},
		minDuration: 12 * time.Second,
		begin: func(ctx context.Context) error {
			d.load.writes.set(int(d.splitLoad.Load()) / loadShares)
			d.load.reads.set(0)
			return s.set(ctx, "merge-after", "2s")
		},
		done: func(v *dashboard.View) bool { return v.Ranges <= s.viewAtSceneStart.Ranges/2 },
	}, {
		Chapter: Chapter{Title: "Your turn",
			Text: "The load is back. Try the buttons: two dead nodes can cost a range its majority, and a restart mends it. Ctrl-C in the terminal ends the demo, and checks every write."},
		shows: api.EventKinds,
		begin: func(context.Context) error {
			d.load.writes.set(fullRate)
			return nil
		},
	}}
	chapters := s.scenes[firstChapter : len(s.scenes)-1]
	for i := range chapters {
		chapters[i].Number, chapters[i].Of = i+1, len(chapters)
	}
}

func (s *story) set(ctx context.Context, name, value string) error {
	if err := s.demo.cluster.db.SetSetting(ctx, name, value); err != nil {
		return fmt.Errorf("setting %s: %w", name, err)
	}
	return nil
}

// mergePairs removes every other cut, so that no range takes part in two merges at once.
func (s *story) mergePairs(ctx context.Context, _ *Frame) error {
	db := s.demo.cluster.db
	ranges, err := db.Ranges(ctx)
	if err != nil {
		return err
	}
	var merges errgroup.Group
	for i := 1; i < len(ranges); i += 2 {
		merges.Go(func() error { return db.Merge(ctx, ranges[i].Start) })
	}
	if err := merges.Wait(); !errors.Is(err, api.ErrRefused) { // as while a node that was dead is catching up
		return err
	}
	return nil
}

// fitSplitLoad follows the writes that this machine manages, so that a slow one splits too.
func (s *story) fitSplitLoad(ctx context.Context, _ *Frame) error {
	load := max(int64(s.told.writeRate())/loadShares, leastSplitLoad)
	s.demo.splitLoad.Store(load)
	return s.set(ctx, "split-load", strconv.FormatInt(load, 10))
}

// splitsAreDone reports whether no range is about to split.
func (s *story) splitsAreDone(v *dashboard.View) bool {
	return !slices.ContainsFunc(v.Columns, func(c dashboard.Column) bool { return c.Load > 1.2*float64(s.demo.splitLoad.Load()) })
}

// leadersAreEven reports whether all is well, and the nodes that are up lead about as many ranges each.
func leadersAreEven(v *dashboard.View) bool {
	var leaders []int
	for _, n := range v.Nodes {
		if n.Up && n.Replicas > 0 {
			leaders = append(leaders, n.Leaders)
		}
	}
	return len(leaders) > 0 && slices.Max(leaders)-slices.Min(leaders) <= 1 && (v.Health == admin.Healthy || len(leaders) < fullReplication)
}
