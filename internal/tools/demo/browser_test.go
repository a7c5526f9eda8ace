package demo

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// waitTimeout bounds every wait. Only a failing test uses it up.
const waitTimeout = time.Minute

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on the PATH; install it to test the dashboard in a browser")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WSURLReadTimeout(waitTimeout),
		chromedp.WindowSize(1360, 900), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, _ = chromedp.NewContext(ctx)
	must(t, chromedp.Do(ctx))
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) }) // stop sees to a browser that will not close
	return tab{t, ctx}
}

func do[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return result
}

// await waits until a JavaScript expression is true. It may use $$ and text, with selectors.
func (b tab) await(expression string) {
	b.t.Helper()
	script := `(($$, text = s => $$(s).map(e => e.innerText).join('\n')) => !!(` + expression + `))(s => [...document.querySelectorAll(s)])`
	for limit := time.Now().Add(waitTimeout); ; time.Sleep(100 * time.Millisecond) {
		if do(b, chromedp.Evaluate[bool](script)) {
			return
		} else if time.Now().After(limit) {
			page := do(b, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("timed out waiting for %s, on this page:\n%s", expression, page)
		}
	}
}

// click needs no place on the screen, where things move as ranges split.
func (b tab) click(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf("$$(%q).slice(0, 1).map(e => e.click()).length", selector))
}

func TestDashboardInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	t.Parallel()
	b, d := newTab(t), start(t, 3)
	do(b, chromedp.Navigate(d.URL()))
	b.await(`$$('#strip button').length === 1 && $$('#grid [data-node]').length === 3`)

	ctx, stop := context.WithCancel(t.Context())
	ran := make(chan error, 1)
	d.skipPauses = true
	// The story stops at its second chapter, so that it kills no node itself.
	go func() {
		ran <- d.Run(ctx, time.Hour, func(f Frame) error {
			if f.View.Ranges > 1 {
				<-ctx.Done()
			}
			return nil
		})
	}()
	defer func() {
		stop()
		must(t, <-ran)
	}()
	b.await(`$$('#strip button').length > 1 && /split at "demo\/.*\s+Why: busy with/.test(text('#events'))`)
	b.await(`text('#controls').includes('it splits')`)
	b.await(`$$('#heat')[0].getContext('2d').getImageData(0, 0, 50, 50).data.some(Boolean)`)

	b.await(`$$('#strip [data-leader="2"]').length > 0`)
	b.click(`[data-action="kill/2"]`)
	b.await(`$$('#strip button').every(e => ['1', '3'].includes(e.dataset.leader)) && $$('[data-node="2"] .down').length > 0`)
	b.await(`text('#alerts').includes('under-replicated') && /elected to lead .*\s+Why: node 2/.test(text('#events'))`)
	b.click("#strip button")
	b.await(`/leader.*\t\d+\t[\d,]+\t[\d,]+/.test(text('#detail')) && text('#detail').includes('2\tdown')`)

	b.click(`[data-action="kill/3"]`)
	b.await(`text('#alerts').includes('have no quorum') && $$('#strip button').every(e => e.matches('.no-quorum'))`)
	b.click(`[data-action="restart/2"]`)
	b.click(`[data-action="restart/3"]`)
	b.await(`text('#alerts').startsWith('Every range has a leader')`)

	for _, key := range []string{`<img src=x class=planted>"'`, "\xff\x00\u202e", strings.Repeat("w", 8<<10)} {
		must(t, d.cluster.db.Split(t.Context(), []byte(key)))
		quoted := fmt.Sprintf("%q", key)
		do(b, chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.getElementById('key').value = %q`, quoted)))
		b.click("#find button")
		b.await(fmt.Sprintf(`text('#detail').includes('From\n' + %q) && text('#events').includes(%q)`, quoted, quoted[:min(len(quoted), 60)]))
		b.await(`$$('.planted').length === 0 && document.documentElement.scrollWidth <= innerWidth`)
	}
	do(b, chromedp.EmulateViewport(360, 700))
	b.await(`innerWidth === 360 && document.documentElement.scrollWidth <= innerWidth`)
}
