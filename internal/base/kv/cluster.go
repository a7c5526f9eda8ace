package kv

// Membership is a node's place in the cluster. It only moves forward, except that
// a decommission may be called off.
type Membership uint8

const (
	// Active nodes hold replicas.
	Active Membership = iota
	// Draining nodes are being decommissioned.
	Draining
	// Removed nodes have been decommissioned, and hold nothing.
	Removed
)

// JoinToken is drawn by a new data directory, so that asking twice to join gets
// it one node ID.
type JoinToken uint64

// NodeRecord is the system range's entry for a node.
type NodeRecord struct {
	Address    Address
	Zone       string
	Token      JoinToken
	Membership Membership
}

// Blank reports whether the record only keeps an ID, which a recovery has barred, from being given out.
func (r NodeRecord) Blank() bool { return r.Address.Addr == "" && r.Membership == Removed }
