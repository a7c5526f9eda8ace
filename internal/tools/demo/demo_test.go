package demo

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/monitor/dashboard"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func oneNode() Config {
	return Config{Nodes: 1, Listen: freePort, HTTP: freePort, Logger: slog.New(slog.DiscardHandler)}
}

func start(t *testing.T, nodes int) *Demo {
	config := oneNode()
	config.Nodes = nodes
	d, err := Start(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func TestStoryHappensAsItIsTold(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes half a minute")
	}
	t.Parallel()
	d := start(t, 4)
	d.story.skipPauses, d.story.viewerWait = true, 0
	var (
		chapters        []string
		kinds           = map[api.EventKind]bool{}
		most, now, lead int
	)
	must(t, d.Run(t.Context(), 0, func(f Frame) error {
		if f.Chapter != nil {
			chapters = append(chapters, f.Chapter.Title)
		}
		for _, e := range f.View.Events {
			kinds[e.Kind] = true
			if e.Reason == "" || strings.Contains(e.Reason, "user") {
				t.Errorf("%s, for the reason %q", e.Text, e.Reason)
			}
		}
		now = f.View.Ranges
		if now >= most {
			most = now
			lead = max(lead, len(slices.DeleteFunc(slices.Clone(f.View.Nodes), func(n dashboard.Node) bool { return n.Leaders == 0 })))
		}
		return nil
	}))
	if len(chapters) != 7 || most < 8 || lead < 3 || now > most/2 {
		t.Errorf("after %q: %d ranges at most, led by %d nodes, and %d at the end", chapters, most, lead, now)
	}
	for _, kind := range api.EventKinds {
		if !kinds[kind] && kind != api.EventBack {
			t.Errorf("there was no %s", kind)
		}
	}
	if n, err := d.Verify(t.Context()); n == 0 || n != d.load.written() || err != nil {
		t.Errorf("verified %d of %d writes: %v", n, d.load.written(), err)
	}
}

func TestOnlyThePageCanPressButtons(t *testing.T) {
	d := start(t, 3)
	press := func(method, action, host string, header http.Header) int {
		request, err := http.NewRequestWithContext(t.Context(), method, d.URL()+"/demo/"+action, nil)
		must(t, err)
		request.Host, request.Header = host, header
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode
	}
	own := http.Header{"Origin": {d.URL()}, "Sec-Fetch-Site": {"same-origin"}}
	actions := []string{"kill/2", "restart/2", "add", "split", "hot-spot", "pause", "resume", "replay"}
	for _, action := range actions {
		for from, code := range map[string]int{
			"another site":     press(http.MethodPost, action, "", http.Header{"Sec-Fetch-Site": {"cross-site"}}),
			"another port":     press(http.MethodPost, action, "", http.Header{"Sec-Fetch-Site": {"same-site"}}),
			"an older browser": press(http.MethodPost, action, "", http.Header{"Origin": {"http://127.0.0.1:1"}}),
			"a rebound name":   press(http.MethodPost, action, "other.test", own),
			"a link":           press(http.MethodGet, action, "", own),
		} {
			if code < 400 || d.audience.take().present {
				t.Fatalf("%s from %s: %d", action, from, code)
			}
		}
	}
	for _, action := range []string{"kill/1", "kill/0", "kill/9", "restart/x"} {
		if code := press(http.MethodPost, action, "", own); code != http.StatusConflict {
			t.Errorf("%s: %d", action, code)
		}
	}

	// Verifying must not depend on the nodes that a user has killed.
	_, key, value := d.load.pair(0)
	must(t, d.cluster.db.Put(t.Context(), key, value))
	d.load.acked[0].Add(1)
	for _, action := range append(actions, "kill/2", "kill/3") {
		if code := press(http.MethodPost, action, "", own); code != http.StatusOK {
			t.Errorf("%s from the page: %d", action, code)
		}
	}
	if n, err := d.Verify(t.Context()); n != 1 || err != nil {
		t.Errorf("verified %d writes: %v", n, err)
	}
	if ranges, err := d.cluster.db.Ranges(t.Context()); len(ranges) != 2 || d.Nodes() != 4 || d.load.reads.Limit() == 0 {
		t.Errorf("the buttons left %d ranges (%v), %d nodes and %v hot reads a second", len(ranges), err, d.Nodes(), d.load.reads.Limit())
	}
}

func TestVerifyNoticesChangedAndLostWrites(t *testing.T) {
	d := start(t, 1)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	must(t, d.Run(ctx, time.Minute, func(Frame) error {
		if d.load.acked[0].Load() > 0 {
			stop()
		}
		return nil
	}))
	if n, err := d.Verify(t.Context()); n == 0 || err != nil {
		t.Fatalf("verified %d writes: %v", n, err)
	}

	_, key, _ := d.load.pair(0)
	must(t, d.cluster.db.Put(t.Context(), key, []byte("changed")))
	if _, err := d.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), string(key)) {
		t.Errorf("after a change of %s: %v", key, err)
	}
	must(t, d.cluster.db.Delete(t.Context(), key))
	if _, err := d.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), "is absent") {
		t.Errorf("after the loss of %s: %v", key, err)
	}
}

func TestPortInUse(t *testing.T) {
	taken, err := net.Listen("tcp", freePort)
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	config := oneNode()
	config.Listen = taken.Addr().String()
	if _, err := Start(t.Context(), config); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("on a port in use: %v", err)
	}

	config.OrFreePort = true
	d, err := Start(t.Context(), config)
	must(t, err)
	if d.Addr() == config.Listen {
		t.Errorf("listening on %v, with %s in use", d.Addr(), config.Listen)
	}
	must(t, d.Close())
}
