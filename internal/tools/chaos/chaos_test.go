package chaos

import (
	"io"
	"net"
	"testing"
	"time"
)

func TestHistoriesWithAnomaliesAreRefused(t *testing.T) {
	at := func(began time.Duration, accesses ...access) *call {
		return &call{began: 2 * began, ended: 2*began + 1, accesses: accesses}
	}
	unknown := func(c *call) *call {
		c.unknown = true
		return c
	}
	put, sees := at(0, access{0, wrote, "a"}, access{1, wrote, "a"}), func(key int, value string) access { return access{key, saw, value} }
	for name, c := range map[string]struct {
		calls []*call
		sound bool
	}{
		"a write is seen":        {[]*call{put, at(1, sees(0, "a"))}, true},
		"a doubt lands late":     {[]*call{unknown(at(0, access{0, wrote, "a"})), at(1, sees(0, "")), at(2, sees(0, "a"))}, true},
		"a doubt never lands":    {[]*call{unknown(at(0, sees(0, "x"), access{0, wrote, "a"})), at(1, sees(0, ""))}, true},
		"lost write":             {[]*call{put, at(1, sees(0, ""))}, false},
		"torn transaction":       {[]*call{put, at(0, sees(0, "a"), sees(1, ""))}, false},
		"a doubt lands and goes": {[]*call{unknown(at(0, access{0, wrote, "a"})), at(1, sees(0, "a")), at(2, sees(0, ""))}, false},
		"a doubt lands twice":    {[]*call{unknown(at(0, access{5, incremented, ""})), at(1, sees(5, "2"))}, false},
		"a refused write lands":  {[]*call{at(1, sees(0, "a"))}, false},
		"write skew":             {[]*call{at(0, sees(0, ""), access{1, wrote, "a"}), at(0, sees(1, ""), access{0, wrote, "b"})}, false},
	} {
		var e keyGroup
		for _, call := range c.calls {
			e.record(call)
		}
		if err := e.check(); (err == nil) != c.sound {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCutHoldsUpOnlyItsOwnParties(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	echo, err := net.Listen("tcp", freePort)
	must(err)
	defer func() { _ = echo.Close() }()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go func() { _, _ = io.Copy(conn, conn) }()
		}
	}()
	n := newNetwork()
	defer n.close()
	a, err := n.add()
	must(err)
	b, err := n.add()
	must(err)
	n.point(b, echo.Addr().String())
	greet := func(text string) net.Conn {
		conn, err := net.Dial("tcp", b)
		must(err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, text)
		must(err)
		return conn
	}
	answered := func(conn net.Conn, within time.Duration) bool {
		must(conn.SetReadDeadline(time.Now().Add(within)))
		_, err := conn.Read(make([]byte, 1))
		return err == nil
	}

	n.cut(a, b)
	node := greet("from " + a + " about " + b)
	if !answered(greet("a client"), waitTimeout) || answered(node, 50*time.Millisecond) {
		t.Error("the cut should hold up the node, and not the client")
	}
	n.heal()
	if !answered(node, waitTimeout) {
		t.Error("what was held up never arrived")
	}
}
