package demo

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// run is a demo's story, running in the background.
type run struct {
	t     *testing.T
	ended chan struct{}

	mu       sync.Mutex
	frames   int
	latest   Frame
	chapters []int
}

// tell runs the story until the test ends. Before each frame is noted, hold may block the story.
func tell(t *testing.T, d *Demo, hold func(Frame)) *run {
	r := &run{t: t, ended: make(chan struct{})}
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer close(r.ended)
		err := d.Run(ctx, 0, func(f Frame) error {
			hold(f)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.frames++
			r.latest = f
			if f.Chapter != nil {
				r.chapters = append(r.chapters, f.Chapter.Number)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		stop()
		<-r.ended
	})
	return r
}

func (r *run) state() (frames int, latest Frame, chapters []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.frames, r.latest, slices.Clone(r.chapters)
}

// waits expects two more frames to pass with no new chapter, and for a reason that has a phrase.
func (r *run) waits(phrase string) {
	r.t.Helper()
	before, _, told := r.state()
	eventually(r.t, "two more frames have passed", func() bool {
		frames, _, _ := r.state()
		return frames >= max(before, 1)+2
	})
	if _, latest, chapters := r.state(); len(chapters) != max(len(told), 1) || !strings.Contains(latest.Waiting, phrase) {
		r.t.Fatalf("the story went from chapters %v to %v, and waits for %q", told, chapters, latest.Waiting)
	}
}

const buttonPlaces = `JSON.stringify($$('#controls button').map(e => [e.dataset.job, e.getBoundingClientRect()]))`

func testStoryWaitsForItsViewerAndThroughAnOutage(t *testing.T) {
	b, d := newTab(t), start(t, 3)
	d.story.skipPauses, d.story.viewerWait = true, time.Hour
	r := tell(t, d, func(Frame) {})
	r.waits("once its page is open")

	d.audience.pause(true) // or the first chapter would be over before the test could act in it
	do(b, chromedp.Navigate(d.URL()))
	b.await(`text('#controls h2') === '1 of 7 One range takes every write' && text('#controls').includes('paused')`)
	b.await(`$$('#strip button').length === 1 && $$('#grid [data-node]').length === 3`)
	r.waits("paused")
	places := value[string](b, buttonPlaces)

	b.click(`[data-action="kill/2"]`)
	b.await(`$$('[data-node="2"] .down').length > 0 && text('#alerts').includes('under-replicated')`)
	b.click("#strip button")
	b.await(`/leader.*\t\d+\t[\d,]+\t[\d,]+/.test(text('#detail')) && text('#detail').includes('2\tdown')`)
	b.click(`[data-action="kill/3"]`)
	b.await(`text('#controls .waiting') === 'The story waits, since nodes 2 and 3 are down. Restart them to go on.'`)
	b.click(`[data-action="resume"]`)
	b.click(`[data-action="split"]`)
	b.await(`/Nothing was split, since range 2 has no quorum/.test(text('#controls [role=alert]'))`)
	b.await(`text('#alerts').includes('have no quorum') && $$('#strip button').every(e => e.matches('.no-quorum'))`)
	r.waits("nodes 2 and 3 are down")

	// Both halves of a double click land on the same spot, and so does a click after the restart.
	spot := value[[2]float64](b, `$$('[data-action="restart/2"]').map(e => e.getBoundingClientRect()).map(r => [r.x + r.width / 2, r.y + r.height / 2])[0]`)
	value[bool](b, `!!(window.watch = new MutationObserver(() => window.wasBusy ||= $$('[data-action="restart/2"][aria-busy=true]').length > 0),
		watch.observe(document.body, { attributes: true, subtree: true }))`)
	do(b, chromedp.MouseClickXY(spot[0], spot[1]))
	do(b, chromedp.MouseClickXY(spot[0], spot[1]))
	b.await(`window.wasBusy && $$('[data-action="kill/2"]:not([aria-disabled])').length === 1`)
	do(b, chromedp.MouseClickXY(spot[0], spot[1]))
	r.waits("node 3 is down")
	if now := value[string](b, buttonPlaces); now != places {
		t.Errorf("the buttons were at\n%s\nand are at\n%s", places, now)
	}

	b.click(`[data-action="restart/3"]`)
	b.await(`text('#controls h2') === '2 of 7 Under load, it splits'`)
	b.click(`[data-action="pause"]`)
	b.await(`[2, 3].every(n => new RegExp('Node ' + n + ' is back[^]*Node ' + n + ' is down').test(text('#node-events')))`)
	b.await(`$$('#strip button').length > 1 && /split at "demo\/.*\s+Why: busy with/.test(text('#events'))`)
	b.await(`$$('#heat')[0].getContext('2d').getImageData(0, 0, 50, 50).data.some(Boolean) && text('#activity').includes('Hottest ranges')`)
	b.await(`$$('#strip [data-leader="2"]').length > 0`)
	b.click(`[data-action="hot-spot"]`)
	b.await(`text('#activity').includes('Hottest keys') && /Key "demo.* is hot/.test(text('#notices'))`)
	b.click(`[data-action="kill/2"]`)
	b.await(`$$('#strip button').every(e => ['1', '3'].includes(e.dataset.leader)) && /elected to lead .*\s+Why: node 2/.test(text('#events'))`)

	// A replay brings the node back, and goes on to the second chapter only from a single range.
	_, _, told := r.state()
	b.click(`[data-action="replay"]`)
	eventually(t, "the story has begun again", func() bool {
		_, latest, chapters := r.state()
		return len(chapters) >= len(told)+2 && latest.View.Ranges == 1
	})
	if _, _, chapters := r.state(); !slices.Equal(chapters[len(told):][:2], []int{0, 1}) {
		t.Errorf("the chapters were %v", chapters)
	}
}

func testLateViewerGetsTheWholeStoryAndKeepsTheDemo(t *testing.T) {
	b, d := newTab(t), start(t, 1)
	d.story.skipPauses, d.story.viewerWait = true, 0
	for i := firstChapter; i < len(d.story.scenes); i++ {
		d.story.scenes[i].done = nil
	}
	underWay, opened := make(chan struct{}), make(chan struct{})
	holdOnce := sync.OnceFunc(func() {
		close(underWay)
		select {
		case <-opened:
		case <-t.Context().Done():
		}
	})
	r := tell(t, d, func(f Frame) {
		if f.Chapter != nil && f.Chapter.Number == 2 {
			holdOnce()
		}
	})
	<-underWay
	do(b, chromedp.Navigate(d.URL()))
	b.await(`$$('#controls h2').length`)
	close(opened)

	b.await(`text('#controls h2') === 'Your turn'`)
	r.waits("")
	// With one node, no leaders spread and none dies.
	if _, _, chapters := r.state(); !slices.Equal(chapters, []int{1, 2, 0, 1, 2, 4, 6, 7, 0}) {
		t.Errorf("the chapters were %v", chapters)
	}

	b.close()
	d.audience.mu.Lock()
	d.audience.linger = 0
	d.audience.mu.Unlock()
	select {
	case <-r.ended:
	case <-time.After(waitTimeout):
		t.Error("the demo outlasts its last page")
	}
}

func testPageOutlivesTheDemoCalmly(t *testing.T) {
	b, d := newTab(t), start(t, 1)
	do(b, chromedp.Navigate(d.URL()))
	b.await(`$$('#strip button').length`)
	must(t, d.cluster.first.Close())
	b.await(`text('#controls').includes('The demo is over') && /picture is \d+ seconds? old/.test(text('#stale'))`)
	b.expect(`getComputedStyle($$('#stale')[0]).backgroundColor.match(/\d+/g).slice(0, 3).every(part => part < 128)`)
}
