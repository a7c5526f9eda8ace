package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// Methods of a node.
var (
	// Describe asks who a node is. It needs no cluster.
	Describe = newMethod[None, Description](16, OpInfo{Name: "Describe", Scope: ScopeNode})
	// Init bootstraps a cluster on a node that belongs to none.
	Init = newMethod[InitRequest, None](17, OpInfo{Name: "Init", Scope: ScopeNode, Changes: true, Timeout: 10 * time.Second})
	// Status lists a node's replicas.
	Status = newMethod[StatusRequest, NodeStatus](18, OpInfo{Name: "Status", Scope: ScopeNode})
	// Digest waits a little for a replica's answer to a Checksum.
	Digest = newMethod[DigestRequest, DigestResponse](19, OpInfo{Name: "Digest", Scope: ScopeNode, Timeout: 5 * time.Second})
	// Instruct is the placement driver's regular call to a node.
	Instruct = newMethod[Instructions, None](20, OpInfo{Name: "Instruct", Scope: ScopeNode, NodeOnly: true})
	// Observe reads a node's traffic and its latest events.
	Observe = newMethod[EventCursor, Observation](28, OpInfo{Name: "Observe", Scope: ScopeNode})
	// Inspect reads the Raft state of a node's replica of a range.
	Inspect = newMethod[kv.RangeID, Inspection](29, OpInfo{Name: "Inspect", Scope: ScopeNode})
	// DamagedFiles describes the files that a node has found damaged, and cannot start again with.
	DamagedFiles = newMethod[None, []string](30, OpInfo{Name: "DamagedFiles", Scope: ScopeNode, Timeout: 5 * time.Second})
	// AwaitFreeze returns once the node has, on disk, all that it needs to apply
	// the merge of a range with the given descriptor.
	AwaitFreeze = newMethod[kv.Descriptor, Promise](80, OpInfo{Name: "AwaitFreeze", Scope: ScopeNode, NodeOnly: true})
	// StorePromises has a node refuse, from then on, any data directory from before the promises.
	StorePromises = newMethod[[]Promise, None](121, OpInfo{Name: "StorePromises", Scope: ScopeNode, NodeOnly: true})
	// Quarantine tells a node that a Checksum has shown its replica to be wrong.
	Quarantine = newMethod[ChecksumStarted, None](86, OpInfo{Name: "Quarantine", Scope: ScopeNode, NodeOnly: true, Timeout: 5 * time.Second})
	// Fence has a node refuse some others for good.
	Fence = newMethod[FenceRequest, None](112, OpInfo{Name: "Fence", Scope: ScopeNode, NodeOnly: true, Changes: true})
	// UnsafeRecover has a node start ranges, by itself, in place of ones that have no majority.
	UnsafeRecover = newMethod[UnsafeRecoverRequest, Roster](113, OpInfo{Name: "UnsafeRecover", Scope: ScopeNode, NodeOnly: true, Changes: true, Timeout: time.Minute})
	// Attest asks a node what it remembers of another, which is starting. A node answers it
	// from the moment that it listens, even while it waits for such answers itself.
	Attest = newMethod[AttestRequest, Attestation](120, OpInfo{Name: "Attest", Scope: ScopeNode, NodeOnly: true})
)

// Methods of the system range.
var (
	// Register gives a new node its ID, or records a known node's address and zone.
	Register = newMethod[kv.NodeRecord, Registration](32, OpInfo{Name: "Register", Scope: ScopeSystemRange, NodeOnly: true})
	// Lookup reads the directory of ranges.
	Lookup = newMethod[LookupRequest, Hint](33, OpInfo{Name: "Lookup", Scope: ScopeSystemRange})
	// Publish offers descriptors to the directory of ranges.
	Publish = newMethod[[]*kv.Descriptor, None](34, OpInfo{Name: "Publish", Scope: ScopeSystemRange, NodeOnly: true})
	// GetTimestamp asks the oracle for a timestamp above every one given out before the call.
	GetTimestamp = newMethod[None, kv.OracleTS](35, OpInfo{Name: "GetTimestamp", Scope: ScopeSystemRange, Witnessable: true})
	// NewRangeID allocates a range ID.
	NewRangeID = newMethod[None, kv.RangeID](36, OpInfo{Name: "NewRangeID", Scope: ScopeSystemRange, NodeOnly: true})
	// Overview reads the cluster's nodes and settings.
	Overview = newMethod[None, Cluster](37, OpInfo{Name: "Overview", Scope: ScopeSystemRange})
	// Set changes a setting.
	Set = newMethod[Setting, None](38, OpInfo{Name: "Set", Scope: ScopeSystemRange, Changes: true})
	// Decommission starts or stops draining a node, or only says how that is going.
	Decommission = newMethod[DecommissionRequest, Drain](39, OpInfo{Name: "Decommission", Scope: ScopeSystemRange, Changes: true, Timeout: 5 * time.Second})
	// ProtectTimestamp keeps, for a while, the versions that a client's oldest reader needs.
	// It returns how long a reader may be idle, or zero if that is not yet known.
	ProtectTimestamp = newMethod[ProtectRequest, time.Duration](40, OpInfo{Name: "ProtectTimestamp", Scope: ScopeSystemRange})
	// OldestProtected returns the highest timestamp that no protected reader is below.
	OldestProtected = newMethod[None, kv.OracleTS](88, OpInfo{Name: "OldestProtected", Scope: ScopeSystemRange, NodeOnly: true})
)

// Methods of ranges.
var (
	// Split splits a range at a key.
	Split = newMethod[SplitRequest, None](48, OpInfo{Name: "Split", Scope: ScopeUserRange, Changes: true, Timeout: time.Minute})
	// Transfer moves a range's leadership. The node that it names answers, once it leads.
	Transfer = newMethod[TransferRequest, None](49, OpInfo{Name: "Transfer", Scope: ScopeAnyRange, Changes: true})
	// Checksum has every replica digest its contents at one index.
	Checksum = newMethod[None, ChecksumStarted](50, OpInfo{Name: "Checksum", Scope: ScopeAnyRange})
	// Merge has the range that ends at a key absorb the one that starts there.
	Merge = newMethod[[]byte, None](51, OpInfo{Name: "Merge", Scope: ScopeUserRange, Changes: true, Timeout: time.Minute, KeyIsEndBound: true})
	// RaiseBarrier makes plain writes take their timestamps from the oracle, until
	// LowerBarrier or for a while.
	RaiseBarrier = newMethod[RaiseRequest, Barrier](52, OpInfo{Name: "RaiseBarrier", Scope: ScopeUserRange})
	// LowerBarrier ends a barrier.
	LowerBarrier = newMethod[LowerRequest, Lowered](53, OpInfo{Name: "LowerBarrier", Scope: ScopeUserRange, Witnessable: true})
	// Claim makes others wait to write some keys, for a while. It reports whether
	// the claim's turn has come.
	Claim = newMethod[ClaimRequest, bool](54, OpInfo{Name: "Claim", Scope: ScopeUserRange})
	// TxnKeepalive tells the range of a transaction's primary key that its client is still at work.
	TxnKeepalive = newMethod[kv.RequestID, None](55, OpInfo{Name: "TxnKeepalive", Scope: ScopeUserRange})
	// Colocate starts moving a range to the given nodes, and returns its descriptor.
	Colocate = newMethod[[]kv.NodeID, kv.Descriptor](96, OpInfo{Name: "Colocate", Scope: ScopeUserRange, NodeOnly: true})
	// Freeze stops a range from serving, if it still has the given descriptor.
	Freeze = newMethod[kv.Descriptor, None](97, OpInfo{Name: "Freeze", Scope: ScopeUserRange, NodeOnly: true, ServedWhileFrozen: true})
	// Unfreeze undoes a Freeze, and makes that Freeze fail if it has yet to arrive.
	Unfreeze = newMethod[kv.Descriptor, None](98, OpInfo{Name: "Unfreeze", Scope: ScopeUserRange, NodeOnly: true, ServedWhileFrozen: true})
)
