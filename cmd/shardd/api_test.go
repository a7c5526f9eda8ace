//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"connectrpc.com/connect"

	"github.com/shardd/shardd/internal/gateway"
	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/proto/shardd/v1/sharddv1connect"
)

// apiURL returns where the node's latest process serves the public API.
func (n *node) apiURL() string {
	return "http://" + regexp.MustCompile(`msg=listening.* api=(\S+)`).FindStringSubmatch(n.stderr.String())[1]
}

// dialAPI returns a gRPC client.
func (n *node) dialAPI() sharddv1connect.KVClient {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	n.t.Cleanup(transport.CloseIdleConnections)
	return sharddv1connect.NewKVClient(&http.Client{Transport: transport}, n.apiURL(), connect.WithGRPC())
}

// startAPICluster starts three nodes whose APIs keep their addresses through restarts.
func startAPICluster(t testing.TB) *cluster {
	c := &cluster{t: t}
	for range 3 {
		c.add("--api", reserveAddr(t))
	}
	for _, n := range c.nodes {
		n.flags = append(n.flags, "--join", c.addrs())
		n.start()
	}
	c.run("init").prints("")
	return c
}

// apiBank is the bank, through the public API. Each transfer also counts itself in one more key.
type apiBank struct {
	nodes []sharddv1connect.KVClient
	// done counts the transfers that were acknowledged, and inDoubt those that may have been made.
	done, inDoubt atomic.Int64
}

var transfersKey = []byte("transfers")

func (b *apiBank) anyNode() sharddv1connect.KVClient { return b.nodes[rand.IntN(len(b.nodes))] }

// transfer moves money once, in an interactive transaction or with conditions.
func (b *apiBank) transfer(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pair, amount := rand.Perm(accounts)[:2], 1+rand.IntN(9)
	stream, err := b.anyNode().Transact(ctx)
	if err != nil {
		return
	}
	defer func() { _ = errors.Join(stream.CloseRequest(), stream.CloseResponse()) }()
	var reads []*pb.Operation
	for _, i := range pair {
		reads = append(reads, &pb.Operation{Kind: &pb.Operation_Get{Get: &pb.GetRequest{Key: account(i)}}})
	}
	_ = stream.Send(&pb.TransactRequest{Operations: reads}) // Receive has any error
	read, err := stream.Receive()
	if err != nil {
		return
	}
	txn := &pb.TxnRequest{Then: []*pb.Operation{{Kind: &pb.Operation_Increment{Increment: &pb.IncrementRequest{Key: transfersKey, Delta: 1}}}}}
	for i, result := range read.Results {
		key, old := account(pair[i]), result.GetGet().Value
		balance, _ := strconv.Atoi(string(old))
		txn.Conditions = append(txn.Conditions, &pb.Condition{Key: key, Test: &pb.Condition_Equals{Equals: old}})
		txn.Then = append(txn.Then, &pb.Operation{Kind: &pb.Operation_Put{Put: &pb.PutRequest{Key: key, Value: fmt.Append(nil, balance+amount*(2*i-1))}}})
	}
	if amount%2 == 0 {
		response, err := b.anyNode().Txn(ctx, txn)
		b.count(response.GetSucceeded(), err)
		return
	}
	_ = stream.Send(&pb.TransactRequest{Operations: txn.Then, Commit: true})
	response, err := stream.Receive()
	b.count(response.GetCommitted(), err)
}

func reasonOf(err error) string {
	if status, ok := errors.AsType[*connect.Error](err); ok {
		return status.Meta().Get(gateway.ReasonHeader)
	}
	return ""
}

func (b *apiBank) count(committed bool, err error) {
	if committed {
		b.done.Add(1)
	} else if reason := reasonOf(err); err != nil && (reason == "" || reason == "UNKNOWN_OUTCOME") {
		b.inDoubt.Add(1)
	}
}

// bankCopy is built from a watch, which goes on at any node from its last cursor.
type bankCopy struct {
	values map[string]int
	cursor *string
	// checked is the number of transfers at the last checkpoint.
	checked atomic.Int64
}

// follow returns an error only if the copy is wrong, or the watch cannot go on.
func (c *bankCopy) follow(ctx context.Context, kv sharddv1connect.KVClient) error {
	events, err := kv.Watch(ctx, &pb.WatchRequest{After: c.cursor, Initial: c.cursor == nil})
	if err != nil {
		return nil
	}
	defer func() { _ = events.Close() }()
	for events.Receive() {
		event := events.Msg()
		c.cursor = &event.Cursor
		for _, change := range event.Changes {
			c.values[string(change.Key)], _ = strconv.Atoi(string(change.Value))
		}
		if !event.Checkpoint {
			continue
		}
		total := 0
		for i := range accounts {
			total += c.values[string(account(i))]
		}
		if total != accounts*opening {
			return fmt.Errorf("at a checkpoint the accounts hold %d: %v", total, c.values)
		}
		c.checked.Store(int64(c.values[string(transfersKey)]))
	}
	if reason := reasonOf(events.Err()); reason != "" && reason != "UNAVAILABLE" {
		return events.Err()
	}
	return nil
}

func TestBankHoldsThroughTheAPIWhileNodesAreKilled(t *testing.T) {
	t.Parallel()
	c := startAPICluster(t)
	c.run("split", "b", "c", "d").succeeds()
	db, bank := c.dial(), &apiBank{}
	for i := range accounts {
		must(t, db.Put(t.Context(), account(i), fmt.Append(nil, opening)))
	}
	for i, n := range c.nodes {
		c.run("transfer", string(account(i)), n.id()).succeeds() // so every kill takes a leader
		bank.nodes = append(bank.nodes, n.dialAPI())
	}

	var tellers, auditor sync.WaitGroup
	watching, stopWatching := context.WithCancel(t.Context())
	paying, stopPaying := context.WithCancel(watching)
	defer auditor.Wait()
	defer tellers.Wait()
	defer stopPaying()
	defer stopWatching()
	copied := &bankCopy{values: map[string]int{}}
	auditor.Go(func() {
		for watching.Err() == nil {
			if err := copied.follow(watching, bank.anyNode()); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 4 {
		tellers.Go(func() {
			for paying.Err() == nil {
				bank.transfer(watching)
			}
		})
	}
	for _, n := range c.nodes {
		kill(n)
		goal := bank.done.Load() + 20
		eventually(t, "money moves and is audited without "+n.addr, func() bool { return copied.checked.Load() >= goal || t.Failed() })
		n.start()
	}
	stopPaying()
	tellers.Wait()

	made, err := db.Increment(t.Context(), transfersKey, 0)
	must(t, err)
	if done, inDoubt := bank.done.Load(), bank.inDoubt.Load(); made < done || made > done+inDoubt {
		t.Errorf("%d transfers were made, %d acknowledged and %d in doubt", made, done, inDoubt)
	}
	eventually(t, "the watcher has every transfer", func() bool { return copied.checked.Load() >= made || t.Failed() })
	must(t, auditBank(t.Context(), db, 0))
}

func TestAPITellsAnUnknownOutcomeFromNone(t *testing.T) {
	t.Parallel()
	c := startAPICluster(t)
	survivor := c.nodes[0]
	put := func(timeout string) (reason, body string) {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, survivor.apiURL()+sharddv1connect.KVPutProcedure, strings.NewReader(`{"key":"YQ=="}`))
		must(t, err)
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Connect-Timeout-Ms", timeout)
		response, err := http.DefaultClient.Do(r)
		must(t, err)
		read, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		return response.Header.Get(gateway.ReasonHeader), string(read)
	}
	c.run("transfer", "a", survivor.id()).succeeds()
	if _, body := put("60000"); body != "{}" {
		t.Fatal(body)
	}
	for _, n := range c.nodes[1:] { // the survivor goes on leading for a while, as it would not after a kill
		n.signal(syscall.SIGSTOP)
	}
	if reason, body := put("500"); reason != "UNKNOWN_OUTCOME" || !strings.Contains(body, `"code":"unknown"`) {
		t.Errorf("a write that is in the leader's log gave %s and %s", reason, body)
	}
	kill(c.nodes[1:]...)
	eventually(t, "a write that no leader has taken is unavailable", func() bool {
		reason, body := put("200")
		return reason == "UNAVAILABLE" && strings.Contains(body, `"code":"unavailable"`)
	})
}
