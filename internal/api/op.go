// Package api defines what clients and nodes say to one another: requests, responses, result
// codes, routes, and the table of operations. It does no I/O and starts no goroutine.
//
// The structs that methods take and return are sent as msgpack arrays, so they evolve only
// by appending fields.
package api

import (
	"fmt"
	"time"
)

// Op is the number of an operation on the wire. The number itself means nothing: all that is
// decided about an operation is decided by its Info.
type Op uint8

// OpInfo is an operation's row in the table of operations.
type OpInfo struct {
	Name  string
	Kind  OpKind
	Scope Scope
	// NodeOnly operations are refused to a caller that has shown a client's certificate.
	NodeOnly bool
	// Changes is set if the operation alters something that a user can see, so that an
	// attempt without an answer leaves the outcome unknown.
	Changes bool
	// Timeout is how long one attempt may take. Zero means the client's usual timeout.
	Timeout time.Duration
	// Witnessable is set if the operation needs its leader confirmed, and the caller may do that.
	Witnessable bool
	// ServedWhileFrozen is set if a range serves the operation while it is frozen for a merge.
	ServedWhileFrozen bool
	// KeyIsEndBound is set if the request is for the range that ends at or after its key,
	// and not for the range that contains the key.
	KeyIsEndBound bool
}

// OpKind says how an operation is served.
type OpKind int

// The kinds of operation.
const (
	KindUnknown OpKind = iota // no operation has the number
	KindRead                  // reads user keys
	KindWrite                 // writes user keys
	KindWitness               // is answered by a follower
	KindMethod                // a control operation
)

// Scope says what serves an operation.
type Scope int

// The scopes. A range serves operations through its leader.
const (
	ScopeNode        Scope = iota // the node itself: Request.Range is zero
	ScopeAnyRange                 // the system range or a user range
	ScopeSystemRange              // the system range
	ScopeUserRange                // any range but the system range
)

// The operations on user keys. A read sees the range as it is now, or as it was at
// Request.ReadTS. Every other operation is a Method.
const (
	// OpGet reads Key. The answer is OK with the value, or NotFound.
	OpGet Op = iota + 1
	// OpGetMany reads the packed keys in Body. The answer holds the packed values,
	// nil for a missing key, of as many of the first keys as fit.
	OpGetMany
	// OpScan reads a page: Body is a ScanRequest, and the answer a Page.
	OpScan
	// OpValidate checks the Validation in Body. The answer is OK or Conflict.
	OpValidate
	// OpWrite makes the kv.Write in Body.
	OpWrite
	// OpWitness asks any replica of a range in which term it follows a leader. The answer's Term
	// is zero if it follows none.
	OpWitness
)

// operations is the table of operations. Each Method adds its row as the package is initialized.
var operations = [256]*OpInfo{
	OpLock:     {Name: "Lock", Kind: KindRead, Scope: ScopeUserRange, Witnessable: true},
	OpGet:      {Name: "Get", Kind: KindRead, Scope: ScopeUserRange, Witnessable: true},
	OpGetMany:  {Name: "GetMany", Kind: KindRead, Scope: ScopeUserRange, Witnessable: true},
	OpScan:     {Name: "Scan", Kind: KindRead, Scope: ScopeUserRange, Witnessable: true},
	OpValidate: {Name: "Validate", Kind: KindRead, Scope: ScopeUserRange, Witnessable: true},
	OpExport:   {Name: "Export", Kind: KindRead, Scope: ScopeUserRange, Witnessable: true},
	OpWrite:    {Name: "Write", Kind: KindWrite, Scope: ScopeUserRange, Changes: true},
	OpWitness:  {Name: "Witness", Kind: KindWitness, Scope: ScopeAnyRange},
}

// unknownOp is the row of every number that is not in use. It gives clients no rights.
var unknownOp = OpInfo{Name: "unknown", Kind: KindUnknown, NodeOnly: true}

// Info returns the operation's properties, which the caller must not change.
func (op Op) Info() *OpInfo {
	if info := operations[op]; info != nil {
		return info
	}
	return &unknownOp
}

// Method is a control operation, whose request and response bodies are a Q and an
// R in msgpack. Every method is safe to repeat.
type Method[Q, R any] struct {
	Op Op
	*OpInfo
}

// newMethod enters a method in the table of operations.
func newMethod[Q, R any](op Op, info OpInfo) Method[Q, R] {
	if other := operations[op]; other != nil {
		panic(fmt.Sprintf("api: %s and %s are both operation %d", other.Name, info.Name, op))
	}
	info.Kind = KindMethod
	operations[op] = &info
	return Method[Q, R]{Op: op, OpInfo: &info}
}

// None is the body of a method that needs none.
type None struct{}
