package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/monitor/dashboard"
	"github.com/shardd/shardd/router"
)

const (
	// viewerWait is how long the first chapter waits for a page to be opened.
	viewerWait = 15 * time.Second
	// stagingTimeout keeps the frames coming if the cluster fails while a scene is calling it.
	stagingTimeout = 3 * time.Second
)

// story moves through the scenes, a frame at a time. It tells only what the cluster can be doing:
// while a node that the viewer has killed is down, it waits.
type story struct {
	demo   *Demo
	scenes []scene
	// viewerWait replaces the constant. skipPauses ends each scene as soon as it is done, with no
	// time to read. Tests set them.
	viewerWait time.Duration
	skipPauses bool

	// now indexes scenes. It is -1 before the first frame, and stays at the last, the epilogue.
	now int
	// staged is set once the scene has begun, and lasted is how long it has run since then.
	staged           bool
	lasted           time.Duration
	viewAtSceneStart *dashboard.View
	// victim is the node that the story itself has killed, if any.
	victim router.NodeID
	told   telling
	// previous is the frame before this one.
	previous Frame
	// reported holds the events that have been shown already.
	reported []dashboard.Event
}

// telling sums up the frames since the first chapter began, other than those of outages.
type telling struct {
	writes uint64
	lasted time.Duration
}

func (t telling) writeRate() float64 { return float64(t.writes) / max(t.lasted.Seconds(), 0.001) }

func newStory(d *Demo) *story {
	s := &story{demo: d, viewerWait: viewerWait, now: -1}
	s.writeScenes()
	return s
}

// advance fills in a frame's events, chapter and reason for waiting. Unless stay is set, it
// reports when there is nothing more to tell, or nobody left to tell it to.
func (s *story) advance(ctx context.Context, f *Frame, stay bool) (over bool, err error) {
	w := s.demo.audience.take()
	f.Events = s.newEvents(f.View)
	step := telling{f.Writes - s.previous.Writes, f.Elapsed - s.previous.Elapsed}
	s.previous = *f

	switch {
	case s.now < 0:
		s.enter(firstChapter, f)
	case w.replay || (w.arrived && s.now > firstChapter): // a late viewer gets the whole story
		s.enter(rewindScene, f)
	case w.arrived:
		s.lasted, step = 0, telling{}
	}
	f.Waiting = s.outage(f.View)
	if f.Waiting != "" {
		return w.left && !stay, nil
	}
	s.told = telling{s.told.writes + step.writes, s.told.lasted + step.lasted}

	epilogue := len(s.scenes) - 1
	switch {
	case s.now == epilogue || !s.staged:
	case w.paused:
		f.Waiting = "The story is paused. The cluster goes on."
	case s.now == firstChapter && !w.present && !w.left && !stay && f.Elapsed < s.viewerWait:
		s.lasted += step.lasted // the terminal has shown the chapter meanwhile
		f.Waiting = fmt.Sprintf("The story goes on once its page is open, or in %s.", admin.Duration(s.viewerWait))
	default:
		s.lasted += step.lasted
		if s.sceneIsDone(f.View) {
			s.enter(s.now+1, f)
		}
	}
	if !stay && !w.present && (s.now == epilogue || (w.paused && w.left)) {
		f.Chapter = nil
		return true, nil
	}
	return false, s.stage(ctx, f)
}

// enter moves to a scene, or to the first after it that suits the cluster.
func (s *story) enter(index int, f *Frame) {
	s.now = index
	for s.scenes[s.now].skip != nil && s.scenes[s.now].skip(f.View) {
		s.now++
	}
	s.staged, s.lasted, s.viewAtSceneStart = false, 0, f.View
	f.Chapter = &s.scenes[s.now].Chapter
	if s.scenes[s.now].showsEarlierEvents {
		s.reported = nil
	}
}

// stage does what the scene asks of this frame. What an outage prevents, a later frame tries again.
func (s *story) stage(ctx context.Context, f *Frame) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stagingTimeout)
	defer cancel()
	now := &s.scenes[s.now]
	if !s.staged && now.begin != nil {
		err = now.begin(ctx)
	}
	s.staged = err == nil
	if s.staged && now.onFrame != nil {
		err = now.onFrame(ctx, f)
	}
	if transient(err) {
		return nil
	}
	return err
}

// sceneIsDone reports whether the scene has run its course.
func (s *story) sceneIsDone(v *dashboard.View) bool {
	now := &s.scenes[s.now]
	return (s.lasted >= now.minDuration || s.skipPauses) && (now.done == nil || now.done(v) || s.lasted > chapterTimeout)
}

// outage says why a chapter cannot go on, and what to do, if the viewer's kills have stopped it.
func (s *story) outage(v *dashboard.View) string {
	if s.now == rewindScene || s.now == len(s.scenes)-1 {
		return ""
	}
	var killed []router.NodeID
	recovering := v.Health == admin.NoQuorum
	for _, own := range s.demo.cluster.killable() {
		i := slices.IndexFunc(v.Nodes, func(n dashboard.Node) bool { return n.ID == own.ID })
		switch {
		case i < 0 || own.ID == s.victim:
		case !own.Running:
			killed = append(killed, own.ID)
		case !v.Nodes[i].Up:
			recovering = true
		}
	}
	switch {
	case len(killed) > 0:
		return fmt.Sprintf("The story waits, since %s %s down. Restart %s to go on.",
			admin.NodeNames(killed), english.PluralWord(len(killed), "is", "are"), english.PluralWord(len(killed), "it", "them"))
	case recovering:
		return "The story waits for the cluster to recover. Restart any node that is down."
	default:
		return ""
	}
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
