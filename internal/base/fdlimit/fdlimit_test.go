package fdlimit

import (
	"errors"
	"math"
	"net"
	"testing"
	"time"
)

func TestSharesLeaveAReserve(t *testing.T) {
	for limit := Least; limit < math.MaxInt32/2; limit += limit / 5 {
		p := Divide(limit)
		left := limit - p.EngineFiles - 2*p.Pending - p.Clients
		if min(p.EngineFiles, p.Pending, p.Clients) < 32 || left < 96 {
			t.Fatalf("%d descriptors are divided as %+v, which leaves %d", limit, p, left)
		}
	}
	if got, want := Divide(1024), (Plan{EngineFiles: 192, Clients: 320, Pending: 128}); got != want {
		t.Errorf("1,024 descriptors are divided as %+v, and the docs say %+v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestListenerEvictsTheOldestThatIsNotAdmitted(t *testing.T) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	l := NewListener(tcp, 2)
	defer func() { must(t, l.Close()) }()
	var conns []net.Conn
	connect := func() {
		client, err := net.Dial("tcp", l.Addr().String())
		must(t, err)
		t.Cleanup(func() { must(t, client.Close()) })
		_, err = client.Write([]byte{1})
		must(t, err)
		conn, err := l.Accept()
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		conns = append(conns, conn)
	}
	// In want, each connection is o if it is open and x if it is closed.
	expect := func(want string) {
		t.Helper()
		got := ""
		for _, conn := range conns {
			if errors.Is(conn.SetDeadline(time.Time{}), net.ErrClosed) {
				got += "x"
			} else {
				got += "o"
			}
		}
		if got != want {
			t.Fatalf("the connections are %s, want %s", got, want)
		}
	}

	began := time.Now()
	connect()
	release := l.Admit(conns[0].RemoteAddr())
	connect()
	connect()
	expect("ooo")
	connect()
	expect("oxoo")
	if waited := time.Since(began); waited < grace {
		t.Errorf("a connection was evicted after %v", waited)
	}

	must(t, conns[3].Close()) // which frees a slot
	connect()
	expect("oxoxo")

	release()
	connect()
	expect("oxxxxo")
	connect()
	expect("xxxxxoo")
}
