package ranges

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// ErrStale refuses a command made for an earlier state of its range.
var ErrStale = errors.New("the range has changed")

// ErrMerging refuses what has to wait for a merge to end.
var ErrMerging = errors.New("the range is being merged")

// kind is an entry's first byte. The numbers are stored, so they never change.
type kind byte

const (
	kindWrites1     kind = 1 // as format 1 logged them; only an Erase differs
	kindSplit       kind = 2
	kindMembers     kind = 3
	kindChecksum    kind = 4
	kindBeginMerge  kind = 5
	kindFreeze      kind = 6
	kindCommitMerge kind = 7
	kindAbortMerge  kind = 8
	kindThaw        kind = 9
	kindEndMerge    kind = 10
	kindCollect     kind = 11
	kindWrites      kind = 12
	kindRegister    kind = 32
	kindPublish     kind = 33
	kindAllot       kind = 34
	kindSet         kind = 35
	kindStanding    kind = 36
)

func (k kind) holdsWrites() bool { return k == kindWrites || k == kindWrites1 }

// ErrNotUnderstood stops a node. To skip any part of an entry that other replicas
// apply would make it differ from them in silence.
var ErrNotUnderstood = errors.New("this build does not understand the command; run the build that the other nodes run")

func notUnderstood(cause error) error { return fmt.Errorf("%w: %w", ErrNotUnderstood, cause) }

// Command is anything but plain writes that a range's log can hold.
type Command interface {
	kind() kind
	// apply changes s and fills in e, or refuses and changes nothing.
	apply(b *batch, s *State, e *Effect) error
}

// checked is a command that can hold values which this build would not know what to do with.
type checked interface {
	check() error
}

// Encode returns the entry that holds a command: its kind, then msgpack.
func Encode[C Command](c C) []byte { return wire.Append([]byte{byte(c.kind())}, &c) }

var decoders = map[kind]func([]byte) (Command, error){
	kindSplit:       decodeAs[Split],
	kindMembers:     decodeAs[ChangeMembers],
	kindChecksum:    decodeAs[Checksum],
	kindBeginMerge:  decodeAs[BeginMerge],
	kindFreeze:      decodeAs[Freeze],
	kindCommitMerge: decodeAs[CommitMerge],
	kindAbortMerge:  decodeAs[AbortMerge],
	kindThaw:        decodeAs[Unfreeze],
	kindEndMerge:    decodeAs[EndMerge],
	kindCollect:     decodeAs[GC],
	kindSet:         decodeAs[Set],
	kindStanding:    decodeAs[SetMembership],
	kindRegister:    decodeAs[Register],
	kindPublish:     decodeAs[Publish],
	kindAllot:       decodeAs[Allocate],
}

func decodeAs[C Command](body []byte) (Command, error) {
	var c C
	if err := wire.UnmarshalExact(body, &c); err != nil {
		return nil, notUnderstood(err)
	}
	if command, ok := Command(c).(checked); ok {
		if err := command.check(); err != nil {
			return nil, notUnderstood(fmt.Errorf("%T: %w", c, err))
		}
	}
	return c, nil
}

func decode(data []byte) (Command, error) {
	if decoder := decoders[kind(data[0])]; decoder != nil {
		return decoder(data[1:])
	}
	return nil, notUnderstood(fmt.Errorf("unknown kind of command %d", data[0]))
}

// Effect is what came of one entry.
type Effect struct {
	Range kv.RangeID
	// State is the range's, just after the entry.
	State State
	// Refusal is why the entry did nothing, if so.
	Refusal error
	// Results has an item for each plain write.
	Results []Result
	// Number is what a system command allotted.
	Number uint64
	// MetadataChanged is set if State.Shape changed.
	MetadataChanged bool
	// Sibling is the right half of a split, if it is to run on this node.
	Sibling *State
	// Absorbed is the right half of a merge. Its replica must be destroyed.
	Absorbed kv.RangeID
	// ChecksumView is the replica as of a Checksum. The receiver must close it.
	ChecksumView *store.View
}

// CheckServing refuses what was made for another generation, or for a range now frozen.
func (s *Metadata) CheckServing(generation kv.Generation) error {
	switch {
	case generation != s.Desc.Generation:
		return ErrStale
	case s.Frozen:
		return ErrMerging
	default:
		return nil
	}
}

// pliable is Open for what would change the range's span or members.
func (s *Metadata) pliable(generation kv.Generation) error {
	if s.Merge != nil {
		return ErrMerging
	}
	return s.CheckServing(generation)
}

// reshape gives the range its next descriptor, which the caller then edits.
func (s *State) reshape(e *Effect) *kv.Descriptor {
	next := *s.Desc
	next.Generation++
	s.Desc, e.MetadataChanged = &next, true
	return &next
}
