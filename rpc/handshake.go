package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/version"
)

// Protocol is the version of the messages in this package, and of the commands that
// Raft frames carry. Builds that differ in it refuse each other.
const Protocol = 2

// Purpose says what a stream will carry.
type Purpose uint8

// The purposes of streams.
const (
	ForCalls    Purpose = iota + 1 // RequestFrames out, ResponseFrames back
	ForRaft                        // Chunks out
	ForSnapshot                    // one snapshot
)

// SessionID is drawn at random by a Client, and lasts across its streams.
type SessionID uint64

// Hello opens every stream. A zero Cluster or To accepts any, for calls only.
//
// Every build must be able to decode every other build's Hello and Acceptance, so that a refusal
// can name the other build. Their fields are therefore only ever appended to.
type Hello struct {
	Protocol int
	Purpose  Purpose
	Cluster  kv.ClusterID
	To       kv.NodeID
	From     kv.Address // of a node
	Session  SessionID  // of a client
	Build    string
	// Credentials are those of a node.
	Credentials api.Credentials
	// Operator asks for one of the streams that a node keeps in reserve when it has all the clients it can take.
	Operator bool
	// Client and Program tell operators whose calls the stream carries.
	Client  kv.ClientID
	Program string
}

// Acceptance answers a Hello, and each stage of a snapshot.
type Acceptance struct {
	// Refusal is empty when all is well.
	Refusal string
	// Fenced is set if the refusal is an ErrFenced.
	Fenced bool
	// Credentials answer those of a Hello that reached the node it was meant for. They
	// come with a refusal too, since they may be the reason for it.
	Credentials *api.Credentials
	// Full is set if the refusal is an ErrTooManyClients.
	Full bool
}

// Witness checks in each handshake that neither node runs on an outdated data directory. Package
// lineage implements it.
type Witness interface {
	Credentials(peer kv.NodeID) api.Credentials
	// Verify refuses a peer's credentials if either node is behind what the other has seen of it.
	Verify(peer kv.NodeID, c api.Credentials) error
}

// ErrProtocol refuses a build with another Protocol.
var ErrProtocol = errors.New("the two builds cannot work together")

// handshakeTimeout bounds connecting and greeting.
const handshakeTimeout = 3 * time.Second

// Open dials addr and performs the handshake, on the caller's task. No request is sent before
// the handshake ends, so a node knows of every stream that may still hold a request.
func Open(ctx context.Context, rt sched.Runtime, network Network, addr string, hello Hello) (Stream, error) {
	return open(ctx, rt, network, addr, hello, nil)
}

// open is Open with an optional witness. A node passes one, to exchange credentials with its
// peer.
func open(ctx context.Context, rt sched.Runtime, network Network, addr string, hello Hello, witness Witness) (Stream, error) {
	ctx, cancel := rt.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s, err := network.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	watchdog := Watch(ctx, rt, s, sched.Forever)
	err = greet(s, hello, witness)
	timedOut := watchdog.Stop()
	if timedOut {
		err = errors.New("no answer to a greeting")
	}
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", addr, err)
	}
	return s, nil
}

func greet(s Stream, hello Hello, witness Witness) error {
	hello.Protocol = Protocol
	hello.Build = version.Build()
	hello.Operator = isOperator(s)
	if _, overTCP := s.(*grpcStream); overTCP { // a simulation must not depend on its process ID
		hello.Program = Program()
	}
	if witness != nil {
		hello.Credentials = witness.Credentials(hello.To)
	}
	if err := s.Send(&Record[Hello]{hello}); err != nil {
		return err
	}
	var answer Record[Acceptance]
	if err := s.Recv(&answer); err != nil {
		return err
	}
	acceptance := &answer.Value
	if witness != nil && acceptance.Credentials != nil {
		if err := witness.Verify(hello.To, *acceptance.Credentials); err != nil {
			return err
		}
	}
	return acceptance.err()
}

// Accept reads a stream's Hello, passes it to admit, and sends back the credentials or the
// refusal that admit returns. It blocks the caller's task for up to handshakeTimeout.
func Accept(ctx context.Context, rt sched.Runtime, s Stream, admit func(Hello) (*api.Credentials, error)) error {
	defer Watch(ctx, rt, s, handshakeTimeout).Stop()
	var greeting Record[Hello]
	if err := s.Recv(&greeting); err != nil {
		return err
	}
	hello := greeting.Value
	if hello.Protocol != Protocol {
		return SendAcceptance(s, protocolMismatch(hello))
	}
	if fromClient(s) && hello.nodeOnly() {
		return SendAcceptance(s, errNotNode)
	}
	credentials, refusal := admit(hello)
	if refusal == nil {
		keepConnection(s)
	}
	return sendAcceptance(s, credentials, refusal)
}

func protocolMismatch(hello Hello) error {
	caller := "a client"
	if hello.From.Node != 0 {
		caller = fmt.Sprintf("node %d", hello.From.Node)
	}
	build := "an earlier shardd"
	if hello.Build != "" {
		build = fmt.Sprintf("shardd %.64q", hello.Build)
	}
	return fmt.Errorf("%w: this node is shardd %s with protocol %d, and %s is %s with protocol %d; run the same shardd release on both ends",
		ErrProtocol, version.Build(), Protocol, caller, build, hello.Protocol)
}

// SendAcceptance tells the other end about a refusal, or that there is none.
// It returns the refusal, or else any failure to send.
func SendAcceptance(s Stream, refusal error) error { return sendAcceptance(s, nil, refusal) }

func sendAcceptance(s Stream, credentials *api.Credentials, refusal error) error {
	acceptance := Acceptance{Fenced: errors.Is(refusal, ErrFenced), Credentials: credentials, Full: errors.Is(refusal, ErrTooManyClients)}
	if refusal != nil {
		acceptance.Refusal = refusal.Error()
	}
	return cmp.Or(refusal, s.Send(&Record[Acceptance]{acceptance}))
}

// AwaitAcceptance receives what SendAcceptance sent.
func AwaitAcceptance(s Stream) error {
	var acceptance Record[Acceptance]
	if err := s.Recv(&acceptance); err != nil {
		return err
	}
	return acceptance.Value.err()
}

func (v *Acceptance) err() error {
	switch {
	case v.Fenced:
		return fmt.Errorf("this node %w", ErrFenced)
	case v.Full:
		return fmt.Errorf("%w: %w%s", api.ErrRefused, ErrTooManyClients, strings.TrimPrefix(v.Refusal, ErrTooManyClients.Error()))
	case v.Refusal != "":
		return fmt.Errorf("%w: %s", api.ErrRefused, v.Refusal)
	default:
		return nil
	}
}
