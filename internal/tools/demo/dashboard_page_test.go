package demo

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

// These tests use a demo for its cluster alone, and tell no story.

// cutInto splits at keys that are numbers of four digits, until there are n ranges.
func cutInto(t *testing.T, d *Demo, n int) {
	for stride := 2048; stride > 0; stride /= 2 { // each round cuts every range at most once
		var splits errgroup.Group
		splits.SetLimit(64)
		for key := stride; key < n; key += 2 * stride {
			splits.Go(func() error { return d.cluster.db.Split(t.Context(), fmt.Appendf(nil, "%04d", key)) })
		}
		must(t, splits.Wait())
	}
}

func testRangesOfAStoppedNodeAreStillCounted(t *testing.T) {
	b, d := newTab(t), start(t, 3)
	c := client.Of(d.cluster.db)
	must(t, d.cluster.db.SetSetting(t.Context(), "replicas", "1"))
	cutInto(t, d, 12)
	var status *admin.Status
	eventually(t, "each node holds four ranges", func() bool {
		status = admin.NewExaminer(c).Examine(t.Context())
		return len(status.System.Members) == 1 && !slices.ContainsFunc(status.Nodes, func(n admin.NodeStatus) bool { return n.Replicas != 4 })
	})
	victim := router.NodeID(3)
	if status.System.Leader == victim {
		victim = 2
	}
	must(t, d.cluster.kill(victim))
	do(b, chromedp.Navigate(d.URL()))
	b.await(`text('#alerts').includes('4 ranges have no quorum')`)
	b.expect(`/ranges\s+12\b/.test(text('#totals')) && $$('#strip button').length === 12 && $$('#strip .no-quorum[data-range]').length === 4`)
	b.expect(fmt.Sprintf(`$$('[data-node="%d"] .down').length === 4`, victim))
}

func testOutageIsToldToAPageThatOpensAfterIt(t *testing.T) {
	b, d := newTab(t), start(t, 4)
	db := d.cluster.db
	must(t, db.Decommission(t.Context(), 4, nil))
	cutInto(t, d, 400) // so that their elections are more than any node or page keeps
	eventually(t, "node 1 knows that node 4 has gone", func() bool {
		described, err := client.InvokeNode(t.Context(), client.Of(db), 1, api.Describe, api.None{})
		return err == nil && slices.Contains(described.Roster.Removed, 4)
	})
	eventually(t, "node 1 has applied every split", func() bool {
		report, err := admin.FetchReport(t.Context(), client.Of(db), 1, nil)
		return err == nil && len(report.Replicas) == 1+400
	})
	must(t, d.cluster.kill(2))
	must(t, d.cluster.kill(3))

	do(b, chromedp.Navigate(d.URL()))
	b.await(`text('#alerts').includes('400 ranges and the system range have no quorum')`)
	b.expect(`text('#totals').includes('1 of 3') && $$('[data-node="4"]').length === 0 && !text('#alerts').includes('Node 4')`)
	b.await(`[2, 3].every(n => text('#node-events').includes('Node ' + n + ' is down'))`)

	must(t, d.cluster.restartAll())
	b.await(`text('#alerts').startsWith('Every range has a leader') && $$('#events li').length === 100`)
	b.await(`[2, 3].every(n => new RegExp('Node ' + n + ' is back[^]*Node ' + n + ' is down').test(text('#node-events')))`)
}

func testPageSaysWhenItsNodeFreezesOrStops(t *testing.T) {
	b, d := newTab(t), start(t, 1)
	target, err := url.Parse(d.URL())
	must(t, err)
	var frozen sync.RWMutex
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		frozen.RLock()
		defer frozen.RUnlock()
		if r.URL.Path == "/controls.js" { // as a node serves it, with no demo
			w.Header().Set("Content-Type", "text/javascript")
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	do(b, chromedp.EmulateViewport(360, 400))
	do(b, chromedp.Navigate(front.URL))
	const (
		live   = `$$('#stale')[0].hidden && text('#totals').includes('1 of 1')`
		notice = `/This picture is \d+ seconds? old/.test(text('#stale')) && !text('body').includes('nodes up')`
		inView = `scrollY > 0 && document.elementFromPoint(180, 10).closest('#stale')`
	)
	b.await(live)
	b.await(`(scrollTo(0, 500), scrollY > 0)`)

	func() {
		frozen.Lock()
		defer frozen.Unlock()
		// These words come only from the lateness of a request that is still open.
		b.await(notice + ` && text('#stale').includes('is not answering')`)
		b.expect(inView)
	}()
	b.await(live)
	front.Close()
	b.await(notice + ` && text('#stale').includes('does not answer')`)
	b.expect(inView)
}

func testAnyKeyCanBeFoundAndNoneByMistake(t *testing.T) {
	b, d := newTab(t), start(t, 1)
	do(b, chromedp.Navigate(d.URL()))
	for _, key := range []string{`<img src=x class=planted>"'`, "\xff\x00\u202e", strings.Repeat("w", 8<<10)} {
		must(t, d.cluster.db.Split(t.Context(), []byte(key)))
		quoted := strconv.Quote(key)
		b.find(quoted)
		b.await(fmt.Sprintf(`text('#detail').includes('From\n' + %q) && text('#events').includes(%q)`, quoted, quoted[:min(len(quoted), 60)]))
		b.expect(`$$('.planted').length === 0 && ` + fitsItsWidth)
	}
	for _, typed := range []string{`"\xff\x01`, `\xff\x01"`} {
		b.find(` "\xff\x01"`)
		b.await(fmt.Sprintf(`text('#detail').includes(%q)`, "Key\n"+`"\xff\x01"`+"\nFrom\n"+`"\xff\x00\u202e"`))
		b.find(typed)
		b.await(`text('#detail').startsWith('Nothing was looked up: a quoted key must') && $$('#strip .opened').length === 0`)
	}
	b.find(" plain")
	b.await(`text('#detail').includes('Key\n" plain"')`)
	do(b, chromedp.EmulateViewport(360, 700))
	b.await(`innerWidth === 360 && ` + fitsItsWidth)
}

func testEveryNodeHasAColourOfItsOwn(t *testing.T) {
	b, d := newTab(t), start(t, 1)
	do(b, chromedp.Navigate(d.URL()))
	b.await(`(import('./dom.js').then(({ colourOf }) => {
		const probe = document.body.appendChild(document.createElement('i'));
		window.colours = new Set(Array.from({ length: 40 }, (_, i) => (probe.style.color = colourOf(i + 1), getComputedStyle(probe).color)));
	}), window.colours)`)
	b.expect(`colours.size === 40`)
}

func testThousandsOfRangesCanBeExplored(t *testing.T) {
	b, d := newTab(t), start(t, 1)
	cutInto(t, d, 2000)
	const (
		whole   = `text('#strip-note').startsWith('Each column') && location.search === ''`
		focused = `document.activeElement.ariaLabel`
	)
	open := func(t *testing.T) tab {
		b := tab{t: t, ctx: b.ctx}
		do(b, chromedp.Navigate(d.URL()))
		b.await(`text('#totals').includes('2,000') && ` + whole)
		return b
	}

	t.Run("the address has the view", func(t *testing.T) {
		b := open(t)
		b.click("#strip button:nth-child(9)")
		b.await(`text('#strip-note').startsWith('Ranges')`)
		b.click("#strip button[data-range]")
		b.await(`$$('#strip .opened').length`)
		const shown = `text('#strip-note') + text('#detail h2')`
		same := fmt.Sprintf("%s === %q", shown, value[string](b, shown))
		do(b, chromedp.Reload())
		b.await(same)
		b.find("1900")
		b.await(`text('#strip-note').startsWith('Ranges 1,8') && $$('#strip .opened').length`)
		do(b, chromedp.Reload())
		b.await(`text('#detail').includes('From\n"1900"') && $$('#key')[0].value === '1900'`)
		value[bool](b, "(history.back(), true)")
		b.await(same)
		value[bool](b, "(history.go(-2), true)")
		b.await(whole)
		do(b, chromedp.Navigate(d.URL()+"/?first=99999999999999&count=-3&range=x"))
		b.await(`text('#strip-note').startsWith('Each column') && $$('#stale')[0].hidden`)
	})

	t.Run("keyboard", func(t *testing.T) {
		b := open(t)
		stops := 0
		for ; !value[bool](b, `document.activeElement.id === 'key'`) && stops < 10; stops++ {
			b.press(kb.Tab)
		}
		if stops > 5 {
			t.Errorf("Find is %d or more tabs away", stops)
		}
		value[bool](b, `($$('#strip button')[0].focus(), true)`)
		b.press(kb.ArrowRight + kb.ArrowRight + kb.ArrowRight)
		b.expect(`document.activeElement === $$('#strip button')[3]`)
		group := value[string](b, focused)
		b.press(kb.Enter)
		b.await(`document.activeElement.matches('#strip [data-range]')`)
		b.press(kb.ArrowRight + kb.ArrowRight)

		// A split on its left moves the range along, and a merge gives its keys to its neighbour.
		id := value[string](b, `document.activeElement.dataset.range`)
		left := value[string](b, `document.activeElement.previousSibling.ariaLabel.match(/"(\d+)"/)[1]`)
		own := value[string](b, focused+`.match(/"(\d+)"/)[1]`)
		must(t, d.cluster.db.Split(t.Context(), []byte(left+"x")))
		b.await(`text('#totals').includes('2,001')`)
		b.expect(fmt.Sprintf(`document.activeElement.dataset.range === %q`, id))
		must(t, d.cluster.db.Merge(t.Context(), []byte(own)))
		b.await(fmt.Sprintf(`text('#totals').includes('2,000') && %s.includes(': "%sx" to')`, focused, left))

		b.press(kb.Escape)
		b.await(fmt.Sprintf(`%s && %s.split('\n')[0] === %q`, whole, focused, strings.Split(group, "\n")[0]))
	})

	t.Run("phone", func(t *testing.T) {
		do(tab{t: t, ctx: b.ctx}, chromedp.EmulateViewport(360, 700, chromedp.EmulateMobile, chromedp.EmulateTouch))
		b := open(t)
		for taps := 0; taps == 0 || !value[bool](b, `$$('#detail h2').length > 0`); taps++ {
			b.expect(`$$('button, input').map(e => e.getBoundingClientRect()).every(r => r.width === 0 || (r.width >= 43.5 && r.height >= 43.5))`)
			b.expect(fmt.Sprint(taps, " <= 4 && ", fitsItsWidth))
			const shown = `text('#strip-note') + text('#detail')`
			before := value[string](b, shown)
			b.click("#strip button:nth-child(3)")
			b.await(fmt.Sprintf("%s !== %q", shown, before))
		}
	})
}
