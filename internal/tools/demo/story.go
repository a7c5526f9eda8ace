package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/monitor/dashboard"
)

// The story changes only the load, the nodes and some settings. Every split, move,
// election and merge is the cluster's own doing.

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
	// The rest are optional too. onFrame runs at every frame, the first included.
	skip    func(*dashboard.View) bool
	begin   func(context.Context) error
	onFrame func(context.Context, *Frame) error
}

type story struct {
	*Demo
	scenes []scene
	// now indexes scenes. It is -1 before the first, and stays at the last, the epilogue.
	now              int
	began            time.Duration
	viewAtSceneStart *dashboard.View // as the scene found the cluster
	// reported holds the events that have been shown already.
	reported []dashboard.Event
}

func newStory(d *Demo) *story {
	s := &story{Demo: d, now: -1}
	s.scenes = []scene{{
		Chapter: Chapter{"One range takes every write",
			"A range is a span of keys, copied to three nodes that agree on each write by Raft. One copy leads, and every write goes through it. A new cluster has a single range."},
		minDuration: 5 * time.Second,
		begin: func(ctx context.Context) error {
			d.load.writes.set(fullRate)
			return errors.Join(s.set(ctx, "split-load", "default"), s.set(ctx, "merge-after", "default"), s.set(ctx, "dead-after", deadAfter.String()))
		},
	}, {
		Chapter: Chapter{"Under load, it splits",
			"A busy range picks a key that divides its requests, and becomes two Raft groups. No data moves and no write fails. The halves do the same, until none is too busy."},
		shows:       []api.EventKind{api.EventSplit},
		minDuration: 8 * time.Second, onFrame: s.fitSplitLoad,
		done: func(v *dashboard.View) bool { return v.Ranges >= loadShares && s.splitsAreDone(v) },
	}, {
		Chapter: Chapter{"Leaders spread",
			"Each range has its own leader, so every node can lead some, and the work is shared. That is Multi-Raft. The cluster has been evening out leaders and copies as it split."},
		minDuration: 7 * time.Second, done: leadersAreEven,
		shows: []api.EventKind{api.EventTransfer}, showsEarlierEvents: true,
		skip: func(v *dashboard.View) bool { return len(v.Nodes) == 1 },
	}, {
		Chapter: Chapter{"A hot spot is split off",
			"Readers now crowd onto four neighbouring keys. Their range splits until each is in a range of its own, so that different nodes can serve them."},
		shows:       []api.EventKind{api.EventSplit},
		minDuration: 10 * time.Second,
		begin:       func(context.Context) error { return d.moveHotSpot() },
		done:        func(v *dashboard.View) bool { return v.Ranges >= s.viewAtSceneStart.Ranges+hotKeys-1 },
	}, {
		Chapter: Chapter{"A node dies",
			"It stops without warning. Each range that it led elects a leader from its two other copies, and writes go on. If it stays away, spare nodes rebuild its copies."},
		shows:       []api.EventKind{api.EventDown, api.EventElection, api.EventDead},
		minDuration: deadAfter + 4*time.Second,
		skip: func(v *dashboard.View) bool {
			return len(v.Nodes) < fullReplication || len(v.Nodes) > d.Nodes() || slices.ContainsFunc(v.Nodes, func(n dashboard.Node) bool { return !n.Up })
		},
		begin: func(context.Context) error {
			return d.cluster.kill(s.viewAtSceneStart.Nodes[len(s.viewAtSceneStart.Nodes)-1].ID)
		},
		done: func(v *dashboard.View) bool { return v.Health == admin.Healthy || len(v.Nodes) == fullReplication },
	}, {
		Chapter: Chapter{"A new node joins, and fills",
			"It starts empty, with one address to call. Ranges copy themselves to it while they serve, and then hand it its share of the leading."},
		shows:       []api.EventKind{api.EventJoin, api.EventMove},
		minDuration: 8 * time.Second,
		skip:        func(*dashboard.View) bool { return d.Nodes() >= MaxNodes },
		begin:       func(context.Context) error { return d.cluster.add() },
		done: func(v *dashboard.View) bool {
			return len(v.Nodes) > len(s.viewAtSceneStart.Nodes) && v.Nodes[len(v.Nodes)-1].Replicas > 0 && leadersAreEven(v)
		},
	}, {
		Chapter: Chapter{"Cold ranges merge",
			"The load falls to a trickle. Neighbours that are small and quiet move to the same nodes, and become one range again."},
		shows:       []api.EventKind{api.EventMerge},
		minDuration: 12 * time.Second,
		begin: func(ctx context.Context) error {
			d.load.writes.set(int(d.splitLoad.Load()) / loadShares)
			d.load.reads.set(0)
			return s.set(ctx, "merge-after", "2s")
		},
		done: func(v *dashboard.View) bool { return v.Ranges <= s.viewAtSceneStart.Ranges/2 },
	}, {
		Chapter: Chapter{"Your turn",
			"The load is back. Try the buttons: two dead nodes can cost a range its majority, and a restart mends it. Ctrl-C in the terminal ends the demo, and checks every write."},
		shows: api.EventKinds,
		begin: func(context.Context) error {
			d.load.writes.set(fullRate)
			return nil
		},
	}}
	return s
}

// over reports whether only the epilogue is left.
func (s *story) over(f *Frame) bool {
	last := len(s.scenes) - 1
	return s.now == last || (s.now == last-1 && s.sceneIsDone(f))
}

// sceneIsDone reports whether the scene has run its course.
func (s *story) sceneIsDone(f *Frame) bool {
	now, lasted := &s.scenes[s.now], f.Elapsed-s.began
	return (lasted >= now.minDuration || s.skipPauses) && (now.done == nil || now.done(f.View) || lasted > chapterTimeout)
}

// advance returns the chapter that begins with this frame, if one does.
func (s *story) advance(ctx context.Context, f *Frame) (begun *Chapter, err error) {
	if s.now < 0 || (s.now < len(s.scenes)-1 && s.sceneIsDone(f)) {
		s.now++
		for s.scenes[s.now].skip != nil && s.scenes[s.now].skip(f.View) {
			s.now++
		}
		s.began = f.Elapsed
		s.viewAtSceneStart = f.View
		begun = &s.scenes[s.now].Chapter
		if s.scenes[s.now].showsEarlierEvents {
			s.reported = nil
		}
		if begin := s.scenes[s.now].begin; begin != nil {
			err = begin(ctx)
		}
	}
	if onFrame := s.scenes[s.now].onFrame; onFrame != nil && err == nil {
		err = onFrame(ctx, f)
	}
	return begun, err
}

// newEvents returns the events that the scene has yet to tell of, oldest first.
func (s *story) newEvents(v *dashboard.View) (events []dashboard.Event) {
	for _, e := range slices.Backward(v.Events) {
		if s.now >= 0 && slices.Contains(s.scenes[s.now].shows, e.Kind) && !slices.Contains(s.reported, e) {
			events = append(events, e)
		}
	}
	s.reported = v.Events
	return events
}

func (s *story) set(ctx context.Context, name, value string) error {
	if err := s.cluster.db.SetSetting(ctx, name, value); err != nil {
		return fmt.Errorf("setting %s: %w", name, err)
	}
	return nil
}

// fitSplitLoad follows the writes that this machine manages, so that a slow one splits too.
func (s *story) fitSplitLoad(ctx context.Context, f *Frame) error {
	load := max(int64(float64(f.Writes)/f.Elapsed.Seconds())/loadShares, leastSplitLoad)
	s.splitLoad.Store(load)
	return s.set(ctx, "split-load", strconv.FormatInt(load, 10))
}

// splitsAreDone reports whether no range is about to split.
func (s *story) splitsAreDone(v *dashboard.View) bool {
	return !slices.ContainsFunc(v.Columns, func(c dashboard.Column) bool { return c.Load > 1.2*float64(s.splitLoad.Load()) })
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
