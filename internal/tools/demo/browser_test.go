package demo

import (
	"context"
	"fmt"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// waitTimeout bounds every wait. Only a failing test uses it up.
const waitTimeout = time.Minute

// closeBrowser is replaced once a test has started the browser.
var closeBrowser = func() {}

func TestMain(m *testing.M) {
	defer func() { closeBrowser() }()
	m.Run()
}

// TestInABrowser runs its parts one at a time, since only the page in front gets its timers and
// the keyboard. Other tests run beside it.
func TestInABrowser(t *testing.T) {
	t.Parallel()
	t.Run("StoryWaitsForItsViewerAndThroughAnOutage", testStoryWaitsForItsViewerAndThroughAnOutage)
	t.Run("LateViewerGetsTheWholeStoryAndKeepsTheDemo", testLateViewerGetsTheWholeStoryAndKeepsTheDemo)
	t.Run("PageOutlivesTheDemoCalmly", testPageOutlivesTheDemoCalmly)
	t.Run("RangesOfAStoppedNodeAreStillCounted", testRangesOfAStoppedNodeAreStillCounted)
	t.Run("OutageIsToldToAPageThatOpensAfterIt", testOutageIsToldToAPageThatOpensAfterIt)
	t.Run("PageSaysWhenItsNodeFreezesOrStops", testPageSaysWhenItsNodeFreezesOrStops)
	t.Run("AnyKeyCanBeFoundAndNoneByMistake", testAnyKeyCanBeFoundAndNoneByMistake)
	t.Run("EveryNodeHasAColourOfItsOwn", testEveryNodeHasAColourOfItsOwn)
	t.Run("ThousandsOfRangesCanBeExplored", testThousandsOfRangesCanBeExplored)
}

// browser is one headless Chromium for all tests.
var browser = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.WSURLReadTimeout(waitTimeout),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, _ = chromedp.NewContext(ctx)
	closeBrowser = func() {
		_ = chromedp.Cancel(ctx) // stop sees to a browser that will not close
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

// tab is a page in the browser.
type tab struct {
	t     *testing.T
	ctx   context.Context
	close func()
}

func newTab(t *testing.T) tab {
	if testing.Short() {
		t.Skip("it uses a browser")
	}
	if _, err := exec.LookPath("chromium"); err != nil {
		t.Skip("chromium is not on the PATH; install it to test the dashboard in a browser")
	}
	shared, err := browser()
	must(t, err)
	ctx, cancel := chromedp.NewContext(shared)
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 900)))
	return tab{t, ctx, cancel}
}

func do[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return result
}

// value evaluates a JavaScript expression. It may use $$ and text, with selectors.
func value[T any](b tab, expression string) T {
	b.t.Helper()
	script := `(($$, text = s => $$(s).map(e => e.innerText).join('\n')) => (` + expression + `))(s => [...document.querySelectorAll(s)])`
	return do(b, chromedp.Evaluate[T](script))
}

// await waits until an expression is true.
func (b tab) await(expression string) {
	b.t.Helper()
	for limit := time.Now().Add(waitTimeout); !value[bool](b, "!!("+expression+")"); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(limit) {
			b.t.Fatalf("timed out waiting for %s, on this page:\n%s", expression, value[string](b, "location.search + document.body.innerText"))
		}
	}
}

// expect checks that an expression is true now.
func (b tab) expect(expression string) {
	b.t.Helper()
	if !value[bool](b, "!!("+expression+")") {
		b.t.Fatalf("%s is false, on this page:\n%s", expression, value[string](b, "location.search + document.body.innerText"))
	}
}

// click waits until an element can be clicked. It needs no place on the screen, where things move
// as ranges split.
func (b tab) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$$(%q).filter(e => e.ariaDisabled !== 'true').slice(0, 1).map(e => e.click()).length", selector))
}

// find types a key and looks it up.
func (b tab) find(typed string) {
	b.t.Helper()
	value[string](b, fmt.Sprintf(`$$('#key')[0].value = %q`, typed))
	b.click("#find button")
}

func (b tab) press(key string) {
	b.t.Helper()
	do(b, chromedp.KeyEvent(key))
}

// fitsItsWidth is true of a page that needs no scrolling sideways.
const fitsItsWidth = `document.documentElement.scrollWidth <= document.documentElement.clientWidth`

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(waitTimeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
