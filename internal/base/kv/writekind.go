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

	// The steps that range/asynccommit.go describes follow.

	AsyncPrewrite
	DemotedPrewrite
	DemoteLock
	PinLocks
	AbortTxn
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
	takesLocks          bool
	mayCommit           bool
}

// writeKinds has a row for every byte, so that an unknown kind has no properties.
var writeKinds = [256]writeProperties{
	Put:             {known: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	Delete:          {known: true, waitsForClaims: true, deduplicatesRetries: true},
	CompareAndSwap:  {known: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	Increment:       {known: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	DeleteRange:     {known: true, waitsForClaims: true, deduplicatesRetries: true},
	OnePhaseCommit:  {known: true, txnStep: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	Prewrite:        {known: true, txnStep: true, takesLocks: true, followsLocks: true, waitsForClaims: true, mayGrow: true},
	Commit:          {known: true, txnStep: true, mayCommit: true},
	ResolveLocks:    {known: true, txnStep: true},
	CheckTxnStatus:  {known: true, txnStep: true},
	DropTxnRecords:  {known: true, txnStep: true},
	Renew:           {known: true},
	Expire:          {known: true},
	LastAgentCommit: {known: true, txnStep: true, mayCommit: true, followsLocks: true, waitsForClaims: true, deduplicatesRetries: true, mayGrow: true},
	AsyncPrewrite:   {known: true, txnStep: true, mayCommit: true, takesLocks: true, followsLocks: true, waitsForClaims: true, mayGrow: true},
	DemotedPrewrite: {known: true, txnStep: true, mayCommit: true, takesLocks: true, followsLocks: true, waitsForClaims: true, mayGrow: true},
	DemoteLock:      {known: true, txnStep: true},
	PinLocks:        {known: true, txnStep: true},
	AbortTxn:        {known: true, txnStep: true},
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

// TakesLocks reports whether the write is some kind of prewrite.
func (k WriteKind) TakesLocks() bool { return writeKinds[k].takesLocks }

// MayCommit reports whether the write can be the commit point of a transaction across ranges.
// Only the range's log can then say whether an attempt in doubt has been made.
func (k WriteKind) MayCommit() bool { return writeKinds[k].mayCommit }
