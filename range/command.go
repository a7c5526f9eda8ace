package ranges

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/raftcmd"
)

// Command is an entry of a user range's log, other than writes.
type Command interface {
	raftcmd.Command
	// apply changes s and fills in out, or returns a refusal and changes nothing.
	apply(b *Batch, s *State, out *Outcome) (refusal error)
}

// Outcome is what came of applying one entry to a range.
type Outcome struct {
	// Refusal is why the entry did nothing, or nil if it took effect.
	Refusal error
	// Results has an item for each of the entry's writes, if results were asked for.
	Results []Result
	// MetadataChanged is set if the entry changed the range's Metadata.
	MetadataChanged bool
	// Sibling is the right half of a split, if it is to run on this node.
	Sibling *State
	// Absorbed is the right half of a merge. Its replica must be destroyed.
	Absorbed kv.RangeID
	// Recording has the entry's changes, if they were asked for.
	Recording Recording
	// Deadlines says when to try to expire keys, if results were asked for. It aliases the entry.
	Deadlines []kv.KeyDeadline
	// Collected is set if the entry ended a pass of garbage collection.
	Collected bool
}

var decoders = map[raftcmd.Kind]func(entry []byte) (Command, error){
	raftcmd.Split:         decodeAs[Split],
	raftcmd.ChangeMembers: decodeAs[ChangeMembers],
	raftcmd.Checksum:      decodeAs[Checksum],
	raftcmd.BeginMerge:    decodeAs[BeginMerge],
	raftcmd.Freeze:        decodeAs[Freeze],
	raftcmd.CommitMerge:   decodeAs[CommitMerge],
	raftcmd.AbortMerge:    decodeAs[AbortMerge],
	raftcmd.Unfreeze:      decodeAs[Unfreeze],
	raftcmd.EndMerge:      decodeAs[EndMerge],
	raftcmd.GC:            decodeAs[GC],
}

func decodeAs[C Command](entry []byte) (Command, error) { return raftcmd.Decode[C](entry) }

// Decode returns the command that an entry holds.
func Decode(entry []byte) (Command, error) {
	kind := raftcmd.KindOf(entry)
	decode, ok := decoders[kind]
	if !ok {
		return nil, raftcmd.UnknownKind(kind)
	}
	return decode(entry)
}
