package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// Methods of a node that tell an operator how it is doing. They need no quorum.
var (
	// Diagnose returns what a node knows of its own condition, besides its replicas' status.
	Diagnose = newMethod[None, Diagnostics](200, OpInfo{Name: "Diagnose", Scope: ScopeNode})
	// ReadSystemReplica reads a node's own copy of the system range, which may be out of date.
	ReadSystemReplica = newMethod[SystemReplicaRequest, SystemReplica](201, OpInfo{Name: "ReadSystemReplica", Scope: ScopeNode})
)

// MaxListed bounds the hot keys, readers and locks in a Diagnostics, and the waiters of a Lock.
const MaxListed = 16

// Diagnostics is the response of Diagnose.
type Diagnostics struct {
	Build  string
	Uptime time.Duration
	// FreeBytes and ReserveBytes are zero if the node does not measure its disk.
	FreeBytes, ReserveBytes int64
	// CertificateExpiry is in seconds since the Unix epoch, or zero without TLS.
	CertificateExpiry   int64
	Clients, MaxClients int
	DamagedFiles        []string
	// Unreachable has the nodes that vote in some range with this one, and send it no heartbeats.
	Unreachable []kv.NodeID

	// These lists have the most notable first. Only the system range's leader has Readers.
	HotKeys []HotKey
	Readers []Reader
	Locks   []Lock
}

// HotKey is a key that takes a notable share of its node's requests.
type HotKey struct {
	Key []byte
	// Rate is an estimate, from samples, of its requests a second.
	Rate float64
}

// Client is a program that uses the cluster.
type Client struct {
	ID kv.ClientID
	// Name is for people to read. The node that answers Diagnose fills it in.
	Name string
}

// Reader is the oldest open transaction, snapshot or scan of a client, or a watch's named hold.
// The versions that it can see are kept for it.
type Reader struct {
	Client Client
	// Hold is empty for a client's reader.
	Hold string
	// Age is how long it has been open, and Idle how long it has made no call.
	Age, Idle time.Duration
}

// Owner says whose the reader is.
func (r Reader) Owner() string {
	if r.Hold != "" {
		return "watch hold " + kv.Quote([]byte(r.Hold))
	}
	return r.Client.Name
}

// Lock is what one transaction holds in one range.
type Lock struct {
	Range kv.RangeID
	// Key is one that others wait for or, if none does, the first that is locked.
	Key    []byte
	Holder Client
	Held   time.Duration
	// Waiting counts the calls that wait, and Waiters has the first few of their clients.
	Waiting int
	Waiters []Client
}

// AddWaiter counts one call that waits for the lock.
func (l *Lock) AddWaiter(id kv.ClientID) {
	l.Waiting++
	if waiter := (Client{ID: id}); len(l.Waiters) < MaxListed && !slices.Contains(l.Waiters, waiter) {
		l.Waiters = append(l.Waiters, waiter)
	}
}

// WaiterNames never returns nil.
func (l *Lock) WaiterNames() []string {
	names := make([]string, len(l.Waiters))
	for i, waiter := range l.Waiters {
		names[i] = waiter.Name
	}
	return names
}

// NotableLocks keeps the locks that have the most waiters or, failing that, are the oldest.
func NotableLocks(locks []Lock) []Lock {
	return notable(locks, func(a, b Lock) int { return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(b.Held, a.Held)) })
}

// NotableReaders keeps the oldest readers.
func NotableReaders(readers []Reader) []Reader {
	return notable(readers, func(a, b Reader) int {
		return cmp.Or(cmp.Compare(b.Age, a.Age), cmp.Compare(a.Client.ID, b.Client.ID), cmp.Compare(a.Hold, b.Hold))
	})
}

// NotableKeys keeps the hottest keys.
func NotableKeys(keys []HotKey) []HotKey {
	return notable(keys, func(a, b HotKey) int { return cmp.Or(cmp.Compare(b.Rate, a.Rate), slices.Compare(a.Key, b.Key)) })
}

// notable sorts items in place, and returns the first MaxListed.
func notable[T any](items []T, order func(a, b T) int) []T {
	slices.SortStableFunc(items, order)
	return items[:min(len(items), MaxListed)]
}

// SystemReplicaRequest is the request of ReadSystemReplica.
type SystemReplicaRequest struct {
	// WantRanges asks for a page of the directory of ranges, which begins at From.
	WantRanges bool
	From       []byte
}

// SystemReplica is the response of ReadSystemReplica.
type SystemReplica struct {
	Cluster Cluster
	// Ranges is in key order. One that later ranges have partly displaced may overlap them.
	Ranges []*kv.Descriptor
	// Next is where the next page begins, or empty after the last.
	Next []byte
}
