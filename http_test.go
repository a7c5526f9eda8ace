//go:build unix

package shardd_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/router"
)

const freePort = "127.0.0.1:0"

func tryStart(t *testing.T, c shardd.Config) (*shardd.Server, error) {
	c.Dir, c.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	server, err := shardd.Start(c)
	if err == nil {
		t.Cleanup(func() { must(t, server.Close()) })
	}
	return server, err
}

func start(t *testing.T, c shardd.Config) *shardd.Server {
	t.Helper()
	c.Listen = freePort
	server, err := tryStart(t, c)
	must(t, err)
	return server
}

func dial(t *testing.T, server *shardd.Server) *router.DB {
	t.Helper()
	db, err := router.Dial(t.Context(), []string{server.Addr()}, router.WithTimeout(time.Minute))
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// ask sends a request, with another Host than the URL's if one is given.
func ask(t *testing.T, method, url, host string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	must(t, err)
	request.Host, request.Close = host, true
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	text, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	return response.StatusCode, string(text)
}

// awaitAnswer waits for a page to have a status, and a body that matches a pattern.
func awaitAnswer(t *testing.T, url string, want int, pattern string) string {
	t.Helper()
	for limit := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		code, body := ask(t, http.MethodGet, url, "")
		if code == want && regexp.MustCompile(pattern).MatchString(body) {
			return body
		} else if time.Now().After(limit) {
			t.Fatalf("%s never gave %d and %s; its last answer was %d:\n%s", url, want, pattern, code, body)
		}
	}
}

// startFrom starts a node on the first port from the given one that is free, and for
// which fits agrees.
func startFrom(t *testing.T, port int, fits func(port int) bool) (*shardd.Server, int) {
	for range 100 {
		port++
		if fits(port) {
			server, err := tryStart(t, shardd.Config{Listen: fmt.Sprint("127.0.0.1:", port)})
			if !errors.Is(err, syscall.EADDRINUSE) {
				must(t, err)
				return server, port
			}
		}
	}
	t.Fatal("found no free port")
	return nil, 0
}

func TestDefaultHTTPPort(t *testing.T) {
	const unassigned = 21000 // below the ports that the system hands out
	var above net.Listener
	takeAbove := func(port int) bool {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+1000))
		above = l
		if err == nil {
			t.Cleanup(func() { _ = l.Close() })
		}
		return err == nil
	}
	usual, port := startFrom(t, unassigned, func(port int) bool { return takeAbove(port) && above.Close() == nil })
	if want := fmt.Sprint("http://127.0.0.1:", port+1000); usual.URL() != want {
		t.Errorf("HTTP is at %s, want %s", usual.URL(), want)
	}
	taken, _ := startFrom(t, port, takeAbove)
	high, _ := startFrom(t, 65000, func(int) bool { return true })
	for _, server := range []*shardd.Server{usual, taken, high, start(t, shardd.Config{})} {
		if !strings.HasPrefix(server.URL(), "http://127.0.0.1:") {
			t.Fatalf("the node at %s has HTTP at %q", server.Addr(), server.URL())
		}
		awaitAnswer(t, server.URL()+"/healthz", http.StatusOK, "ok")
	}
	if url := start(t, shardd.Config{HTTP: " Off"}).URL(); url != "" {
		t.Errorf("with HTTP off, it is at %s", url)
	}
}

func TestHTTPAddressThatWasAskedForMustBeHad(t *testing.T) {
	for addr, want := range map[string]string{
		start(t, shardd.Config{}).Addr(): "choose another with --http",
		"0.0.0.0:0":                      "pass --insecure",
		":0":                             "pass --insecure",
		"8400":                           "write HOST:PORT",
	} {
		if _, err := tryStart(t, shardd.Config{Listen: freePort, HTTP: addr}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with HTTP at %s: %v", addr, err)
		}
	}
}

func TestHTTPChecksHostAndChangesNothing(t *testing.T) {
	server := start(t, shardd.Config{Advertise: "db1.test:7400"})
	for _, path := range []string{"/", "/view.json", "/metrics", "/healthz", "/readyz"} {
		awaitAnswer(t, server.URL()+path, http.StatusOK, "")
		for host, refused := range map[string]bool{
			"localhost:9": false, "LOCALHOST.": false, "[::1]:8400": false, "127.0.0.1": false, "db1.test:8400": false,
			"other.test": true, "localhost.other.test": true, "127.0.0.1.other.test:8400": true, "db1.test.other.test": true, ":8400": true,
		} {
			if code, _ := ask(t, http.MethodGet, server.URL()+path, host); (code == http.StatusForbidden) != refused {
				t.Errorf("%s for the host %s: %d", path, host, code)
			}
		}
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
			if code, _ := ask(t, method, server.URL()+path, ""); code != http.StatusMethodNotAllowed {
				t.Errorf("%s %s: %d", method, path, code)
			}
		}
	}
	awaitAnswer(t, server.URL()+"/debug/pprof/", http.StatusNotFound, "")
}

func TestHTTPNeedsACertificateIfTheNodeDoes(t *testing.T) {
	server, dir := startSecure(t)
	served := func(url string, config *tls.Config) bool {
		response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Get(url + "/metrics")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	id, err := certs.LoadClient(dir)
	must(t, err)
	if !served(server.URL(), id.ClientConfig("127.0.0.1")) {
		t.Error("a client was not served")
	}
	anonymous := id.ClientConfig("127.0.0.1")
	anonymous.Certificates = nil
	if served(server.URL(), anonymous) || served(strings.Replace(server.URL(), "https", "http", 1), nil) {
		t.Error("a caller without a certificate was served")
	}
}

func TestReadinessFollowsTheCluster(t *testing.T) {
	self, err := net.Listen("tcp", freePort)
	must(t, errors.Join(err, self.Close()))
	addr := self.Addr().String()
	first, err := tryStart(t, shardd.Config{Listen: addr, HTTP: freePort, Join: []string{addr}})
	must(t, err)
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	checks := health.NewHealthClient(conn)
	watch, err := checks.Watch(ctx, &health.HealthCheckRequest{})
	must(t, err)
	becomes := func(want health.HealthCheckResponse_ServingStatus, code int, why string) {
		t.Helper()
		awaitAnswer(t, first.URL()+"/readyz", code, why)
		awaitAnswer(t, first.URL()+"/healthz", http.StatusOK, "ok")
		for answer := new(health.HealthCheckResponse); answer.GetStatus() != want; must(t, err) {
			answer, err = watch.Recv()
		}
		for answer := new(health.HealthCheckResponse); answer.GetStatus() != want; must(t, err) {
			answer, err = checks.Check(ctx, &health.HealthCheckRequest{})
		}
	}

	becomes(health.HealthCheckResponse_NOT_SERVING, http.StatusServiceUnavailable, "no cluster yet")
	awaitAnswer(t, first.URL()+"/metrics", http.StatusOK, `shardd_node_info\{.*node="0"`)
	others := []*shardd.Server{start(t, shardd.Config{Join: []string{addr}}), start(t, shardd.Config{Join: []string{addr}})}
	must(t, router.Init(ctx, []string{addr}, 3))
	becomes(health.HealthCheckResponse_SERVING, http.StatusOK, "ok")
	if _, err := checks.Check(ctx, &health.HealthCheckRequest{Service: "other"}); status.Code(err) != codes.NotFound {
		t.Errorf("checking another service: %v", err)
	}

	others[0].Retire(ctx)
	awaitAnswer(t, others[0].URL()+"/readyz", http.StatusServiceUnavailable, "stopping")
	must(t, dial(t, first).Transfer(ctx, nil, first.ID()))
	must(t, others[0].Close())
	// The system range counts on whichever node leads it.
	awaitAnswer(t, first.URL()+"/metrics", http.StatusOK, "shardd_ranges_under_replicated [12]\n")
	must(t, others[1].Close())
	becomes(health.HealthCheckResponse_NOT_SERVING, http.StatusServiceUnavailable, "system range")
	awaitAnswer(t, first.URL()+"/metrics", http.StatusOK, "shardd_replicas_leaderless 2\n")
	awaitAnswer(t, first.URL()+"/metrics", http.StatusOK, "shardd_ranges_under_replicated 2\n")
}

func TestMetricsCountAndDoNotGrowWithRanges(t *testing.T) {
	server, ctx := start(t, shardd.Config{}), t.Context()
	db, url := dial(t, server), server.URL()+"/metrics"
	series := regexp.MustCompile(`(?m)^shardd_\S+`)
	before := series.FindAllString(awaitAnswer(t, url, http.StatusOK, ""), -1)
	for i := range 7 {
		key := fmt.Append(nil, i)
		must(t, db.Split(ctx, key))
		must(t, db.Put(ctx, key, []byte("text")))
	}
	holds(t, db, []byte("absent"), nil)
	if _, err := db.Increment(ctx, []byte("0"), 1); !errors.Is(err, router.ErrInvalid) {
		t.Fatalf("incrementing text: %v", err)
	}
	after := awaitAnswer(t, url, http.StatusOK, "shardd_leaders 8\n")
	for _, line := range []string{
		`shardd_requests_total{kind="write",outcome="served"} 7`, `shardd_requests_total{kind="write",outcome="refused"} 1`,
		`shardd_request_duration_seconds_count{kind="read"} 1`, `shardd_events_total{kind="split"} 7`, `shardd_events_total{kind="election"} 0`,
		"shardd_replicas 8",
	} {
		if !strings.Contains(after, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
	if now := series.FindAllString(after, -1); strings.Join(now, " ") != strings.Join(before, " ") {
		t.Errorf("the series were %v, and are %v", before, now)
	}
	manual, err := os.ReadFile("docs/monitoring.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`# TYPE (shardd_\S+)`).FindAllStringSubmatch(after, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("docs/monitoring.md does not list %s", name[1])
		}
	}
}
