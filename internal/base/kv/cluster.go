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

// Known reports whether this build understands the membership.
func (m Membership) Known() bool { return m == Active || m == Draining || m == Removed }

// JoinToken is drawn at random by a new data directory, so that it gets only one node ID
// however often it asks to join.
type JoinToken uint64

// NodeRecord is the system range's entry for a node.
type NodeRecord struct {
	Address    Address
	Zone       string
	Token      JoinToken
	Membership Membership
}

// Blank reports whether the record is only a placeholder. It keeps the ID of a node that unsafe
// recovery has fenced from being given out again.
func (r NodeRecord) Blank() bool { return r.Address.Addr == "" && r.Membership == Removed }
