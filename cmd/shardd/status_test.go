//go:build unix

package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// statusSays waits for status to exit with a code, and to print phrases, however it wraps them.
func (c *cluster) statusSays(code int, flags []string, phrases ...string) (printed string) {
	c.t.Helper()
	defer func() { c.t.Logf("status printed:\n%s", printed) }()
	eventually(c.t, fmt.Sprintf("status exits with %d and says %q", code, phrases), func() bool {
		p := c.run("status", flags...)
		matches := p.wait() == code
		printed = p.stdout.String()
		for _, phrase := range phrases {
			matches = matches && strings.Contains(strings.Join(strings.Fields(printed), " "), phrase)
		}
		return matches
	})
	return printed
}

func TestStatusThroughAnOutage(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.statusSays(exitDone, nil, "is healthy: 3 of 3 nodes up, 1 range.", "DISK FREE", "VERSION")

	db, hot := c.dial(), []byte("hot\xff\x1b")
	must(t, db.SetSetting(t.Context(), "history", "5s"))
	must(t, db.Put(t.Context(), hot, []byte("secret")))
	tx, err := db.Begin(t.Context())
	must(t, err)
	_, err = tx.Get(t.Context(), hot)
	must(t, err)
	stop := keepCalling(t, func() error {
		_, err := db.Get(context.Background(), hot)
		return err
	})
	text := c.statusSays(exitDegraded, nil, "of "+rpc.Program()+" has been open", "HOT RANGE", `RANGE "hot\xff\x1b"`, "IDLE "+rpc.Program())
	if strings.Count(text, "\n") > 30 || strings.Contains(text, "\x1b") {
		t.Errorf("the status is no plain screen:\n%q", text)
	}
	c.statusSays(exitDegraded, []string{"--json"}, `"status":"degraded"`, `"kind":"idle-reader"`, `"key_base64":"aG90/xs="`, `"locks":[]`)
	if v := c.nodes[0].view(""); len(v.Activity.Readers) != 1 || len(v.Activity.HotKeys) != 1 || v.Verdict != "degraded" {
		t.Errorf("the dashboard is %s, with %+v", v.Verdict, v.Activity)
	}
	var metrics []byte
	for _, n := range c.nodes {
		_, own := n.get("/metrics")
		metrics = append(metrics, own...)
	}
	for _, line := range []string{"oldest_reader_seconds [1-9]", "clients [1-9]", "sync_duration_seconds_count [1-9]", `build_info\{.*version=`} {
		if !regexp.MustCompile("\nshardd_" + line).Match(metrics) {
			t.Errorf("no node's metrics have %s", line)
		}
	}
	stop()
	must(t, tx.Rollback())

	kill(c.nodes[1:]...)
	c.statusSays(exitUnavailable, nil, "is unavailable: 1 of 3 nodes up", "have no quorum", "connection refused", "shardd recover")
	var report struct {
		Nodes  []struct{ State, Version string }
		Ranges struct {
			NoQuorum int `json:"no_quorum"`
		}
	}
	must(t, json.Unmarshal([]byte(c.statusSays(exitUnavailable, []string{"--json"})), &report))
	if nodes := fmt.Sprint(report.Nodes); report.Ranges.NoQuorum != 1 || strings.Count(nodes, "{down }") != 2 || strings.Contains(nodes, "{live }") {
		t.Errorf("the report is %+v", report)
	}
	kill(c.nodes[0])
	c.run("status").fails(exitFailed, "cannot reach")
}

// keepCalling makes a call over and over, until it is stopped. No call may fail.
func keepCalling(t *testing.T, call func() error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var caller errgroup.Group
	caller.Go(func() (err error) {
		for ctx.Err() == nil && err == nil {
			err = call()
		}
		return err
	})
	return func() {
		t.Helper()
		cancel()
		must(t, caller.Wait())
	}
}

func TestLogSaysWhoSentEachCommand(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.statusSays(exitDone, nil, "is healthy", "the cluster has 1 node and the replicas setting is 3")
	c.run("put", "k", "secret").succeeds()
	want := map[string]*process{
		`command=settings setting=\S*history=9s\S* WHO outcome=done`:     c.run("settings", "history", "9s"),
		`command=delete keys=.*k.* range=2 WHO outcome=done`:             c.run("delete", "--prefix", "k"),
		`command=transfer to=9 range=2 WHO outcome="refused: node 9 has`: c.run("transfer", "k", "9"),
		`command=decommission target=1 .*WHO outcome="refused`:           c.run("decommission", "1"),
		`command=check range=2 WHO outcome=done`:                         c.run("check"),
	}
	for _, p := range want {
		p.wait()
	}
	var keys []string
	for i := range 100 {
		keys = append(keys, fmt.Sprint(i))
	}
	split := c.run("split", keys...)
	split.succeeds()
	want[`command=split key=\S+ range=\d+ WHO outcome=done`] = split
	c.nodes[0].stop()

	log := c.nodes[0].stderr.String()
	for pattern, p := range want {
		who := fmt.Sprintf(`client=\S+\[%d\]@\S+ from=127.0.0.1:\d+`, p.cmd.Process.Pid)
		if !regexp.MustCompile(strings.Replace(pattern, "WHO", who, 1)).MatchString(log) {
			t.Errorf("the log lacks %s", pattern)
		}
	}
	if strings.Contains(log, "secret") || strings.Count(log, `msg="range split"`) == len(keys) || !strings.Contains(log, `like="range split" count=`) {
		t.Error("the log has a value, or no summary of the splits")
	}
}

func TestHangupReloadsCertificatesAndDropsNoCall(t *testing.T) {
	t.Parallel()
	oldCA, newCA := makeCerts(t, "ca"), makeCerts(t, "ca")
	oldClient, newClient := makeCerts(t, "client", "--ca", oldCA), makeCerts(t, "client", "--ca", newCA)
	dir := makeCerts(t, "node", "--ca", oldCA, "--days", "7", "127.0.0.1")
	c := &cluster{t: t}
	n := c.add("--certs", dir)
	n.start()
	c.statusSays(exitDegraded, []string{"--certs", oldClient}, "The certificate of node 1 expires at", "SIGHUP")
	c.run("split", "--certs", oldClient, "m").succeeds()
	n.await(`certificate="SERIALNUMBER=`)

	db, err := router.Dial(t.Context(), []string{n.addr}, router.WithCerts(oldClient), router.WithTimeout(waitTimeout))
	must(t, err)
	defer func() { must(t, db.Close()) }()
	put := func() error { return db.Put(context.Background(), []byte("k"), nil) }
	must(t, put())
	stop := keepCalling(t, put)
	install := func(from string, names ...string) {
		for _, name := range names {
			data, err := os.ReadFile(filepath.Join(from, name))
			must(t, err)
			must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		n.signal(syscall.SIGHUP)
	}
	renewed := makeCerts(t, "node", "--ca", newCA, "127.0.0.1")
	install(renewed, "node.crt")
	n.await("not a certificate and its key")
	install(makeCerts(t, "node", "--ca", newCA, "elsewhere"), "ca.crt", "node.crt", "node.key")
	n.await("is for the hosts")
	c.run("get", "--certs", oldClient, "k").succeeds()

	install(renewed, "node.crt", "node.key")
	n.await("certificates reloaded")
	c.statusSays(exitDone, []string{"--certs", newClient}, "is healthy")
	c.run("get", "--certs", oldClient, "k").fails(exitFailed, "not signed by the CA")
	// The old client could not connect again, so its calls show that its connection was kept.
	must(t, put())
	stop()

	id, err := certs.LoadClient(newClient)
	must(t, err)
	response, err := httpsClient(id.ClientConfig("127.0.0.1")).Get(n.url() + "/healthz")
	must(t, err)
	must(t, response.Body.Close())
}

func httpsClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
}
