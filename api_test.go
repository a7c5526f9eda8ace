//go:build unix

package shardd_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/gateway"
	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/proto/shardd/v1/sharddv1connect"
	"github.com/shardd/shardd/router"
)

// publicAPI is a node's API, with clients of it.
type publicAPI struct {
	*testing.T
	server *shardd.Server
	url    string
	http   *http.Client
	kv     sharddv1connect.KVClient
}

func startAPI(t *testing.T) publicAPI {
	return dialAPI(t, start(t, shardd.Config{Listen: "127.0.0.1:0", API: "127.0.0.1:0"}), nil)
}

// dialAPI speaks JSON over HTTP/1, and gRPC over HTTP/2.
func dialAPI(t *testing.T, server *shardd.Server, config *tls.Config) publicAPI {
	a := publicAPI{T: t, server: server, url: "http://" + server.APIAddr()}
	if config != nil {
		a.url = "https://" + server.APIAddr()
	}
	one, two := &http.Transport{TLSClientConfig: config}, &http.Transport{TLSClientConfig: config.Clone(), Protocols: new(http.Protocols)}
	two.Protocols.SetHTTP2(true)
	two.Protocols.SetUnencryptedHTTP2(true)
	t.Cleanup(one.CloseIdleConnections)
	t.Cleanup(two.CloseIdleConnections)
	a.http = &http.Client{Transport: one}
	a.kv = sharddv1connect.NewKVClient(&http.Client{Transport: two}, a.url, connect.WithGRPC())
	return a
}

func (a publicAPI) request(method, body string) *http.Request {
	r, err := http.NewRequestWithContext(a.Context(), http.MethodPost, a.url+"/shardd.v1.KV/"+method, strings.NewReader(body))
	must(a.T, err)
	r.Header.Set("Content-Type", "application/json")
	return r
}

func (a publicAPI) send(r *http.Request) (response *http.Response, body string) {
	a.Helper()
	response, err := a.http.Do(r)
	must(a.T, err)
	read, err := io.ReadAll(response.Body)
	must(a.T, err)
	must(a.T, response.Body.Close())
	return response, string(read)
}

func (a publicAPI) answers(method, request, want string) {
	a.Helper()
	_, body := a.send(a.request(method, request))
	var got, wanted any
	must(a.T, json.Unmarshal([]byte(want), &wanted))
	if err := json.Unmarshal([]byte(body), &got); err != nil || !reflect.DeepEqual(got, wanted) {
		a.Errorf("%s %s gave %s, want %s", method, request, body, want)
	}
}

// refuses expects a code, and a reason unless the request is not even decoded.
func (a publicAPI) refuses(method, request, code, reason string) {
	a.Helper()
	response, body := a.send(a.request(method, request))
	if got := response.Header.Get(gateway.ReasonHeader); !strings.Contains(body, `"code":"`+code+`"`) || got != reason {
		a.Errorf("%s %.100s gave %.300s with reason %q, want %s and %q", method, request, body, got, code, reason)
	}
}

func (a publicAPI) fails(err error, code connect.Code, reason string) {
	a.Helper()
	status, ok := err.(*connect.Error) //nolint:errorlint // the client wraps nothing around it
	if !ok || status.Code() != code || status.Meta().Get(gateway.ReasonHeader) != reason {
		a.Errorf("got %.300v, want %v and %q", err, code, reason)
	}
}

// In base64, a to d are YQ==, Yg==, Yw== and ZA==, and 1 and 2 are MQ== and Mg==.
func TestAPIAsJSON(t *testing.T) {
	t.Parallel()
	a := startAPI(t)
	a.answers("Put", `{"key":"YQ==","value":"Yg=="}`, `{}`)
	a.answers("Get", `{"key":"YQ=="}`, `{"value":"Yg=="}`)
	a.answers("Get", `{"key":"YQ==","stale":true}`, `{"value":"Yg=="}`)
	a.refuses("Get", `{"key":"Yg=="}`, "not_found", "NOT_FOUND")
	a.answers("PutMany", `{"pairs":[{"key":"Yg=="},{"key":"Yw==","value":"MQ=="}]}`, `{}`)
	a.answers("GetMany", `{"keys":["Yg==","ZA=="]}`, `{"values":[{"found":true,"value":""},{"found":false,"value":""}]}`)
	a.answers("CompareAndSwap", `{"key":"Yg==","value":"MQ=="}`, `{"swapped":false}`)
	a.answers("CompareAndSwap", `{"key":"ZA==","old":"","value":"MQ=="}`, `{"swapped":false}`)
	a.answers("CompareAndSwap", `{"key":"Yg==","old":"","value":"MQ=="}`, `{"swapped":true}`)
	a.answers("Increment", `{"key":"Yg==","delta":1}`, `{"total":"2"}`)
	a.answers("Delete", `{"key":"YQ=="}`, `{}`)

	const branches = `"then":[{"increment":{"key":"Yw==","delta":1}},{"scan":{"reverse":true,"limit":1}}],"otherwise":[{"get":{"key":"YQ=="}}]`
	a.answers("Txn", `{"conditions":[{"key":"YQ==","equals":""}],`+branches+`}`,
		`{"succeeded":false,"results":[{"get":{"found":false,"value":""}}]}`)
	a.answers("Txn", `{"conditions":[{"key":"YQ==","exists":false},{"key":"Yg==","equals":"Mg=="}],`+branches+`}`,
		`{"succeeded":true,"results":[{},{"scan":{"pairs":[{"key":"Yw==","value":"Mg=="}]}}]}`)
	a.refuses("Txn", `{"then":[{"delete":{"key":"Yw=="}},{"insert":{"key":"Yg=="}}]}`, "already_exists", "EXISTS")

	a.answers("DeleteRange", `{"prefix":"Yg=="}`, `{}`)
	a.answers("Txn", `{"then":[{"scan":{}}]}`, `{"succeeded":true,"results":[{"scan":{"pairs":[{"key":"Yw==","value":"Mg=="}]}}]}`)
	a.answers("DeleteRange", `{"all":true}`, `{}`)
	a.refuses("Get", `{"key":"Yw=="}`, "not_found", "NOT_FOUND")
}

func TestEveryWriteOfTheAPITakesATTL(t *testing.T) {
	t.Parallel()
	a := startAPI(t)
	for _, write := range [][2]string{
		{"Put", `{"key":"YQ==",TTL}`},
		{"PutMany", `{"pairs":[{"key":"YQ=="}],TTL}`},
		{"CompareAndSwap", `{"key":"YQ==",TTL}`},
		{"Increment", `{"key":"YQ==",TTL}`},
		{"Txn", `{"then":[{"put":{"key":"YQ==",TTL}}]}`},
		{"Txn", `{"then":[{"insert":{"key":"YQ==",TTL}}]}`},
		{"Txn", `{"then":[{"increment":{"key":"YQ==",TTL}}]}`},
	} {
		with := func(ms string) string { return strings.Replace(write[1], "TTL", `"ttl_ms":`+ms, 1) }
		for _, bad := range []string{"0", "-1", "9223372036854775807"} {
			a.refuses(write[0], with(bad), "invalid_argument", "INVALID")
		}
		a.refuses("GetTTL", `{"key":"YQ=="}`, "not_found", "NOT_FOUND")
		a.send(a.request(write[0], with("3600000")))
		left, err := a.kv.GetTTL(t.Context(), &pb.GetTTLRequest{Key: []byte("a")})
		if err != nil || left.TtlMs < 3_000_000 || left.TtlMs > 3_700_000 {
			t.Errorf("after %v, the key has %v left: %v", write, left, err)
		}
		a.answers("Delete", `{"key":"YQ=="}`, `{}`)
	}

	a.answers("Put", `{"key":"YQ==","ttl_ms":3600000}`, `{}`)
	events, err := a.kv.Watch(t.Context(), &pb.WatchRequest{})
	must(t, err)
	defer func() { _ = events.Close() }()
	events.Receive()
	a.answers("Renew", `{"key":"YQ==","ttl_ms":1000}`, `{}`)
	for events.Receive() && len(events.Msg().Changes) == 0 {
	}
	must(t, events.Err())
	if changes := events.Msg().Changes; len(changes) != 1 || !changes[0].Deleted {
		t.Errorf("a watcher saw the expiry as %v", changes)
	}
}

func TestAHoldMovesOnlyWhenTheAPIsClientSaysSo(t *testing.T) {
	t.Parallel()
	a, ctx := startAPI(t), t.Context()
	db := dial(t, a.server)
	held := func() string {
		all, err := db.Holds(ctx)
		must(t, err)
		return all[0].Cursor
	}
	q := &pb.WatchRequest{Prefix: []byte("k"), Hold: new("h"), HoldMaxAgeMs: new(int64(1000))}
	events, err := a.kv.Watch(ctx, q)
	must(t, err)
	defer func() { _ = events.Close() }()
	events.Receive()
	began := held()
	// The router would move a hold of that age at every checkpoint after the first.
	for i := range byte(4) {
		must(t, db.Put(ctx, []byte("k"), []byte{i}))
		for events.Receive() && len(events.Msg().Changes) == 0 {
		}
		if changes := events.Msg().GetChanges(); len(changes) != 1 || changes[0].Value[0] != i {
			t.Fatalf("change %d arrived as %v: %v", i, changes, events.Err())
		}
		for events.Receive() && !events.Msg().Checkpoint {
		}
	}
	if held() != began {
		t.Error("the hold has moved by itself")
	}
	q.After = &events.Msg().Cursor
	_, err = a.kv.SetHold(ctx, q)
	must(t, err)
	if held() != *q.After {
		t.Errorf("the hold is at %s, want %s", held(), *q.After)
	}
}

func TestAPIRefusesBadInputAndChangesNothing(t *testing.T) {
	t.Parallel()
	a, ctx := startAPI(t), t.Context()
	key, largest := []byte("a"), make([]byte, router.MaxValueSize)
	_, err := a.kv.Put(ctx, &pb.PutRequest{Key: key, Value: largest})
	must(t, err)

	for method, request := range map[string]string{
		"Put": `{"key":"YQ==","value":`, "Delete": `{"key":"not base64!"}`, "DeleteRange": `{"start":"YQ==","edn":"YQ=="}`, "Get": "",
		"PutMany": `{"pairs":[` + strings.Repeat("{},", 600_000) + `{}]}`,
	} {
		a.refuses(method, request, "invalid_argument", "")
	}
	a.refuses("GetMany", `{"keys":[`+strings.Repeat(`"Yg==",`, 100_000)+`"Yg=="]}`, "invalid_argument", "")
	a.refuses("SetHold", `{}`, "invalid_argument", "INVALID")
	a.refuses("Put", `{}`, "invalid_argument", "INVALID")
	a.refuses("DeleteRange", `{}`, "invalid_argument", "INVALID")
	a.refuses("DeleteRange", `{"prefix":"YQ==","all":true}`, "invalid_argument", "INVALID")
	a.refuses("Txn", `{"conditions":[{"key":"YQ=="}],"otherwise":[{"delete":{"key":"YQ=="}}]}`, "invalid_argument", "INVALID")
	a.refuses("Txn", `{"then":[{"delete":{"key":"YQ=="}},{}]}`, "invalid_argument", "INVALID")
	a.refuses("Txn", `{"then":[{"get":{"key":"YQ==","stale":true}}]}`, "invalid_argument", "INVALID")
	a.refuses("Txn", `{"then":[`+strings.Repeat(`{"get":{"key":"YQ=="}},`, 5)+`{"delete":{"key":"YQ=="}}]}`, "resource_exhausted", "TOO_LARGE")
	a.refuses("GetMany", `{"keys":[`+strings.Repeat(`"YQ==",`, 90_000)+`"YQ=="]}`, "resource_exhausted", "TOO_LARGE")

	chunked := a.request("Put", strings.Repeat(" ", 16<<20+100))
	chunked.ContentLength = -1
	if response, body := a.send(chunked); response.Header.Get(gateway.ReasonHeader) != "TOO_LARGE" {
		t.Errorf("a long body of unknown length gave %s", body)
	}

	_, err = a.kv.Put(ctx, &pb.PutRequest{Key: key, Value: make([]byte, router.MaxValueSize+1)})
	a.fails(err, connect.CodeResourceExhausted, "TOO_LARGE")
	_, err = a.kv.Put(ctx, &pb.PutRequest{Key: key, Value: make([]byte, 20<<20)})
	a.fails(err, connect.CodeResourceExhausted, "TOO_LARGE")
	_, err = a.kv.GetMany(ctx, &pb.GetManyRequest{Keys: make([][]byte, 200_000)})
	a.fails(err, connect.CodeInvalidArgument, "")
	for reason, q := range map[string]*pb.WatchRequest{
		"BAD_CURSOR": {After: new("")}, "INVALID": {Hold: new("h"), HoldMaxAgeMs: new(int64(1) << 62)},
	} {
		events, err := a.kv.Watch(ctx, q)
		must(t, err)
		events.Receive()
		a.fails(events.Err(), connect.CodeInvalidArgument, reason)
		must(t, events.Close())
	}
	holds(t, dial(t, a.server), key, largest)
}

func TestNoWebPageCanWriteThroughTheAPI(t *testing.T) {
	t.Parallel()
	a := startAPI(t)
	for name, asBrowser := range map[string]func(*http.Request){
		"another origin":  func(r *http.Request) { r.Header.Set("Origin", "http://page.example") },
		"a hidden origin": func(r *http.Request) { r.Header.Set("Origin", "null") },
		"fetch metadata":  func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "same-origin") },
		"a rebound name":  func(r *http.Request) { r.Host = "page.example" },
		"plain text":      func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") },
		"a form":          func(r *http.Request) { r.Header.Set("Content-Type", "application/x-www-form-urlencoded") },
		"no content type": func(r *http.Request) { r.Header.Del("Content-Type") },
		"a preflight":     func(r *http.Request) { r.Method = http.MethodOptions },
		"a link": func(r *http.Request) {
			r.Method, r.URL.RawQuery = http.MethodGet, `encoding=json&message={"key":"YQ=="}`
		},
	} {
		r := a.request("Put", `{"key":"YQ=="}`)
		asBrowser(r)
		if response, body := a.send(r); response.StatusCode/100 != 4 || response.Header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s: got %s, %v and %s", name, response.Status, response.Header, body)
		}
	}
	a.refuses("Get", `{"key":"YQ=="}`, "not_found", "NOT_FOUND")
}

func TestAPIFollowsTheNodesRulesOnLoopbackAndTLS(t *testing.T) {
	t.Parallel()
	if _, err := tryStart(t, shardd.Config{Listen: "127.0.0.1:0", API: "0.0.0.0:0"}); err == nil || !strings.Contains(err.Error(), "beyond loopback") {
		t.Errorf("without TLS, on all interfaces: %v", err)
	}
	plain, dir := startSecure(t)
	if plain.APIAddr() != "" {
		t.Errorf("the API is on by default, at %s", plain.APIAddr())
	}
	server := start(t, shardd.Config{Listen: "127.0.0.1:0", API: "127.0.0.1:0", Certs: dir})
	id, err := certs.LoadClient(dir)
	must(t, err)
	config := id.ClientConfig("127.0.0.1")
	for _, refused := range []*tls.Config{nil, {RootCAs: config.RootCAs}} {
		if _, err := dialAPI(t, server, refused).kv.Put(t.Context(), &pb.PutRequest{Key: []byte("a")}); err == nil {
			t.Error("a client without a certificate has written")
		}
	}
	withoutTLS := dialAPI(t, server, nil)
	if _, body := withoutTLS.send(withoutTLS.request("Get", `{}`)); !strings.Contains(body, "TLS") {
		t.Errorf("a client without TLS was told %q", body)
	}
	a := dialAPI(t, server, config)
	a.refuses("Get", `{"key":"YQ=="}`, "not_found", "NOT_FOUND")
	_, err = a.kv.Put(t.Context(), &pb.PutRequest{Key: []byte("a")})
	must(t, err)
	fromPage := a.request("Delete", `{"key":"YQ=="}`)
	fromPage.Header.Set("Origin", a.url)
	a.send(fromPage)
	a.answers("Get", `{"key":"YQ=="}`, `{"value":""}`)
}

func TestLargeResponsesGiveTheirMemoryBack(t *testing.T) {
	t.Parallel()
	a, key := startAPI(t), []byte("a")
	_, err := a.kv.Put(t.Context(), &pb.PutRequest{Key: key, Value: make([]byte, router.MaxValueSize)})
	must(t, err)
	for range 2 * router.MaxTxnSize / router.MaxValueSize { // as much as all calls may hold at once
		_, err := a.kv.Get(t.Context(), &pb.GetRequest{Key: key})
		must(t, err)
	}
}

func TestAPIScansInPages(t *testing.T) {
	t.Parallel()
	a, ctx := startAPI(t), t.Context()
	var pairs []*pb.KeyValue
	for i := range 1000 {
		pairs = append(pairs, &pb.KeyValue{Key: fmt.Appendf(nil, "k%04d", i), Value: bytes.Repeat([]byte{byte(i)}, 1000)})
	}
	_, err := a.kv.PutMany(ctx, &pb.PutManyRequest{Pairs: pairs})
	must(t, err)
	pages, err := a.kv.Scan(ctx, &pb.ScanRequest{Prefix: []byte("k"), Start: pairs[10].Key})
	must(t, err)
	got, count := &pb.ScanResponse{}, 0
	for ; pages.Receive(); count++ {
		proto.Merge(got, pages.Msg())
	}
	must(t, pages.Err())
	if count < 2 || !proto.Equal(got, &pb.ScanResponse{Pairs: pairs[10:]}) {
		t.Errorf("got %d pairs in %d pages", len(got.Pairs), count)
	}
}

func TestAPITransactionRollsBackWhenItsStreamEnds(t *testing.T) {
	t.Parallel()
	a, key := startAPI(t), []byte("a")
	db := dial(t, a.server)
	begin := func(ctx context.Context, first *pb.Operation) *connect.BidiStreamForClientSimple[pb.TransactRequest, pb.TransactResponse] {
		stream, err := a.kv.Transact(ctx)
		must(t, err)
		put := &pb.Operation{Kind: &pb.Operation_Put{Put: &pb.PutRequest{Key: key, Value: []byte("txn")}}}
		must(t, stream.Send(&pb.TransactRequest{Operations: []*pb.Operation{first, put}}))
		_, err = stream.Receive()
		must(t, err)
		return stream
	}
	locking := &pb.Operation{Kind: &pb.Operation_GetForUpdate{GetForUpdate: &pb.GetRequest{Key: key}}}
	ctx, cancel := context.WithCancel(t.Context())
	abandoned := begin(ctx, locking)
	cancel()
	_ = abandoned.CloseResponse() // it fails with the context's error
	must(t, begin(t.Context(), locking).CloseRequest())
	swapped, err := db.CompareAndSwap(t.Context(), key, nil, []byte("plain"))
	if !swapped {
		t.Fatalf("the key is still locked, or has been written: %v", err)
	}

	conflicting := begin(t.Context(), &pb.Operation{Kind: &pb.Operation_Get{Get: &pb.GetRequest{Key: key}}})
	must(t, db.Put(t.Context(), key, []byte("later")))
	must(t, conflicting.Send(&pb.TransactRequest{Commit: true}))
	_, err = conflicting.Receive()
	a.fails(err, connect.CodeAborted, "CONFLICT")
	holds(t, db, key, []byte("later"))
}

func TestAPIOfANodeOutsideAnyClusterIsUnavailable(t *testing.T) {
	t.Parallel()
	a := dialAPI(t, start(t, shardd.Config{Listen: "127.0.0.1:0", API: "127.0.0.1:0", Join: []string{startBystander(t)}}), nil)
	r := a.request("Put", `{"key":"YQ=="}`)
	r.Header.Set("Connect-Timeout-Ms", "50")
	if response, body := a.send(r); response.Header.Get(gateway.ReasonHeader) != "UNAVAILABLE" || !strings.Contains(body, "cluster") {
		t.Errorf("got %s and %s", response.Status, body)
	}
}

// startBystander returns the address of a listener that is no node.
func startBystander(t *testing.T) string {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
