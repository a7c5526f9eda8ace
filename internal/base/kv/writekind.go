package kv

// WriteKind says what a Write does.
type WriteKind uint8

// The kinds of write. Their numbers are stored in Raft logs.
const (
	Put WriteKind = iota + 1
	Delete
	CompareAndSwap
	Increment
	// DeleteRange deletes from Key up to Value, or to the end of Key's range.
	DeleteRange

	// The steps of transactions follow. Value holds a TxnStep, and ID names the
	// transaction. range/txn.go says what each does.

	OnePhaseCommit
	Prewrite
	Commit
	ResolveLocks
	CheckTxnStatus
	DropTxnRecords
	LastAgentCommit
)

// The kinds of write that range/expiry.go describes.
const (
	// Renew moves the deadline of Key to Expiry. If Old is set, the key must hold it.
	Renew WriteKind = iota + 20
	// Expire deletes those of the packed keys in Value that are due. The leader sets Expiry to the time.
	Expire
)

// writeProperties is one row of writeKinds. The methods of WriteKind explain each field.
type writeProperties struct {
	known               bool
	txnStep             bool
	waitsForClaims      bool
	deduplicatesRetries bool
	mayGrow             bool
	followsLocks        bool
}

// writeKinds has a row for every byte, so that an unknown kind has no properties.
var writeKinds = [256]writeProperties{
	Put:             {known: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	Delete:          {known: true, waitsForClaims: true, deduplicatesRetries: true},
	CompareAndSwap:  {known: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	Increment:       {known: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	DeleteRange:     {known: true, waitsForClaims: true, deduplicatesRetries: true},
	OnePhaseCommit:  {known: true, txnStep: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	Prewrite:        {known: true, txnStep: true, followsLocks: true, waitsForClaims: true, mayGrow: true},
	Commit:          {known: true, txnStep: true},
	ResolveLocks:    {known: true, txnStep: true},
	CheckTxnStatus:  {known: true, txnStep: true},
	DropTxnRecords:  {known: true, txnStep: true},
	Renew:           {known: true},
	Expire:          {known: true},
	LastAgentCommit: {known: true, txnStep: true, followsLocks: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
}

// Known reports whether this build understands the kind.
func (k WriteKind) Known() bool { return writeKinds[k].known }

// IsTxnStep reports whether a write of this kind holds a TxnStep.
func (k WriteKind) IsTxnStep() bool { return writeKinds[k].txnStep }

// WaitsForClaims reports whether the write waits for transactions that have claimed its
// keys. The steps that finish a transaction do not, since they only release locks.
func (k WriteKind) WaitsForClaims() bool { return writeKinds[k].waitsForClaims }

// DeduplicatesRetries reports whether a retry first looks for the version that an
// earlier attempt wrote. Other writes are safe to repeat.
func (k WriteKind) DeduplicatesRetries() bool { return writeKinds[k].deduplicatesRetries }

// MayGrow reports whether the write can bring new data. The steps that finish a
// transaction cannot, since its locks hold the values already.
func (k WriteKind) MayGrow() bool { return writeKinds[k].mayGrow }

// FollowsLocks reports whether the write's transaction may already have locked other keys. It
// must then never wait for another transaction, which may be waiting for those.
func (k WriteKind) FollowsLocks() bool { return writeKinds[k].followsLocks }
