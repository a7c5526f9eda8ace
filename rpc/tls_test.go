package rpc

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// authority is the directory of a CA.
type authority string

func newAuthority(t *testing.T) authority {
	return authority(authority("").issue(t, certs.CA, time.Hour))
}

func (a authority) issue(t *testing.T, role certs.Role, life time.Duration, hosts ...string) (dir string) {
	dir = t.TempDir()
	_, err := certs.Issue(certs.Order{Role: role, Dir: dir, CADir: string(a), Hosts: hosts, Expiry: time.Now().Add(life)})
	must(t, err)
	return dir
}

func (a authority) node(t *testing.T, host string) *certs.Identity {
	id, err := certs.LoadNode(a.issue(t, certs.Node, time.Hour, host))
	must(t, err)
	return id
}

func (a authority) client(t *testing.T) *certs.Identity {
	id, err := certs.LoadClient(a.issue(t, certs.Client, time.Hour))
	must(t, err)
	return id
}

// showing returns a server's configuration with a certificate that no node would load.
func (a authority) showing(t *testing.T, role certs.Role, life time.Duration) *tls.Config {
	base := a.issue(t, role, life, "127.0.0.1") + "/" + string(role)
	pair, err := tls.LoadX509KeyPair(base+".crt", base+".key")
	must(t, err)
	return &tls.Config{Certificates: []tls.Certificate{pair}}
}

func TestOnlyNodesSpeakAsNodes(t *testing.T) {
	ca := newAuthority(t)
	node, serve := ca.node(t, "127.0.0.1"), serveCalls(t, echo)
	addr := listenTLS(t, serve, node.ServerConfig())
	for name, c := range map[string]struct {
		network Network
		addr    string
		limited bool
	}{
		"client":     {GRPC{Certs: ca.client(t)}, addr, true},
		"node":       {GRPC{Certs: node}, addr, false},
		"plaintext":  {GRPC{}, listen(t, serve), false},
		"in process": {Local{sched.Real{}, serve}, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(err error, wantRefusal bool) bool {
				return err == nil && !wantRefusal ||
					wantRefusal && errors.Is(err, api.ErrRefused) && strings.Contains(err.Error(), "cannot speak as a node")
			}
			for _, hello := range []Hello{
				{Purpose: ForRaft},
				{Purpose: ForSnapshot},
				{Purpose: ForCalls, From: kv.Address{Node: 2}},
				{Purpose: ForCalls, From: kv.Address{Addr: "127.0.0.1:1"}},
			} {
				s, err := Open(t.Context(), sched.Real{}, c.network, c.addr, hello)
				if err == nil {
					s.Close()
				}
				if !check(err, c.limited) {
					t.Errorf("%+v: %v", hello, err)
				}
			}

			// One frame holds them all, so a refusal must spare its neighbours.
			nodeOnly := map[api.Op]bool{
				api.Instruct.Op: true, api.Register.Op: true, api.Publish.Op: true, api.NewRangeID.Op: true, api.AwaitFreeze.Op: true, 255: true,
				api.OpGet: false, api.OpWrite: false, api.Describe.Op: false, api.Init.Op: false, api.Split.Op: false, 79: true,
			}
			frame, body := RequestFrame{Seq: 1}, bytes.Repeat([]byte("v"), 40<<10)
			for op := range nodeOnly {
				frame.Requests = append(frame.Requests, api.Request{Tag: uint64(op), Op: op, Body: body})
			}
			s, err := opens(c.network, c.addr)(t.Context(), SessionID(sched.Real{}.Uint64()))
			must(t, err)
			defer Watch(t.Context(), sched.Real{}, s, timeout).Stop()
			defer s.Close()
			must(t, s.Send(&frame))
			for len(nodeOnly) > 0 {
				var answers ResponseFrame
				must(t, s.Recv(&answers))
				for _, r := range answers.Responses {
					only, asked := nodeOnly[api.Op(r.Tag)]
					if !asked || !check(r.Err(), c.limited && only) || r.Code == api.OK && !bytes.Equal(r.Body, body) {
						t.Errorf("operation %d: code %d, %d bytes, %v", r.Tag, r.Code, len(r.Body), r.Err())
					}
					delete(nodeOnly, api.Op(r.Tag))
				}
			}
		})
	}
}

func TestMismatchesAreFinalAndExplained(t *testing.T) {
	ca, other := newAuthority(t), newAuthority(t)
	node, client := ca.node(t, "127.0.0.1"), ca.client(t)
	later := node.ServerConfig()
	later.Time = func() time.Time { return time.Now().Add(2 * time.Hour) }
	distrustful := node.ServerConfig()
	distrustful.ClientCAs = other.node(t, "127.0.0.1").ServerConfig().ClientCAs
	for _, c := range []struct {
		client        *certs.Identity
		server        *tls.Config
		cause, remedy string
	}{
		{nil, node.ServerConfig(), "requires TLS", "--certs"},
		{client, nil, "does not use TLS", "start every node with --certs"},
		{other.client(t), node.ServerConfig(), "is not signed by the CA of", "from one CA"},
		{client, ca.node(t, "db1").ServerConfig(), `is for the hosts ["db1"], not "127.0.0.1"`, "shardd certs node"},
		{client, ca.showing(t, certs.Node, -time.Hour), "expired at", "shardd certs node"},
		{client, ca.showing(t, certs.Client, time.Hour), "is not a node's", "shardd certs node"},
		{client, later, "expired certificate", "shardd certs client"},
		{client, distrustful, "does not accept", "from the cluster's CA"},
	} {
		addr := listenTLS(t, func(Stream) { t.Errorf("%s: a stream was served", c.cause) }, c.server)
		_, err := GRPC{Certs: c.client}.Dial(t.Context(), addr)
		for _, phrase := range []string{addr, c.cause, c.remedy} {
			if !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), phrase) {
				t.Errorf("got %v, want a refusal with %q", err, phrase)
			}
		}
	}
}

func TestHangingUpIsNoMismatch(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, listener.Close()) }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	for _, network := range []GRPC{{}, {Certs: newAuthority(t).client(t)}} {
		if _, err := network.Dial(t.Context(), listener.Addr().String()); err == nil || errors.Is(err, api.ErrRefused) {
			t.Errorf("got %v, want a failure worth another try", err)
		}
	}
}

// A CA that shardd did not make may let its clients serve. That makes none a node.
func TestClientCertificateThatMayServeIsNoNode(t *testing.T) {
	ca := newAuthority(t)
	signer, err := tls.LoadX509KeyPair(string(ca)+"/ca.crt", string(ca)+"/ca.key")
	must(t, err)
	config := ca.showing(t, certs.Node, time.Hour)
	pair := &config.Certificates[0]
	pair.Leaf.RawSubject, pair.Leaf.Subject.OrganizationalUnit = nil, nil
	pair.Certificate[0], err = x509.CreateCertificate(rand.Reader, pair.Leaf, signer.Leaf, pair.Leaf.PublicKey, signer.PrivateKey)
	must(t, err)
	_, err = GRPC{Certs: ca.client(t)}.Dial(t.Context(), listenTLS(t, func(Stream) {}, config))
	if !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), "is not a node's") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestTwoCAsAreTrustedWhileOneReplacesTheOther(t *testing.T) {
	cas := []authority{newAuthority(t), newAuthority(t)}
	var (
		both  []byte
		nodes []*certs.Identity
	)
	for _, ca := range cas {
		one, err := os.ReadFile(string(ca) + "/ca.crt")
		must(t, err)
		both = append(both, one...)
	}
	for _, ca := range cas {
		dir := ca.issue(t, certs.Node, time.Hour, "127.0.0.1")
		must(t, os.WriteFile(dir+"/ca.crt", both, 0o600))
		id, err := certs.LoadNode(dir)
		must(t, err)
		nodes = append(nodes, id)
	}
	for i, node := range nodes {
		addr := listenTLS(t, serveCalls(t, echo), nodes[1-i].ServerConfig())
		s, err := Open(t.Context(), sched.Real{}, GRPC{Certs: node}, addr, Hello{Purpose: ForRaft})
		must(t, err)
		s.Close()
	}
}
