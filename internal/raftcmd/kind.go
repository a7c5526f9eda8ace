package raftcmd

// Kind is an entry's first byte. The numbers are stored, so they never change.
type Kind byte

// The kinds of entry. Each but the two kinds of writes holds the command of the same
// name, in package ranges or package sysrange.
const (
	Format1Writes Kind = 1 // as storage format 1 logged them; only a DeleteRange differs
	Split         Kind = 2
	ChangeMembers Kind = 3
	Checksum      Kind = 4
	BeginMerge    Kind = 5
	Freeze        Kind = 6
	CommitMerge   Kind = 7
	AbortMerge    Kind = 8
	Unfreeze      Kind = 9
	EndMerge      Kind = 10
	GC            Kind = 11
	Writes        Kind = 12
	Register      Kind = 32
	Publish       Kind = 33
	Allocate      Kind = 34
	Set           Kind = 35
	SetMembership Kind = 36
	SetHold       Kind = 48
	ReleaseHold   Kind = 49
	NoteBackup    Kind = 50
)

// properties is one row of kinds. The methods of Kind explain each field.
type properties struct {
	writes       bool
	system       bool
	reconfigures bool
}

// kinds has a row for every byte, so that an unknown kind has no properties.
var kinds = [256]properties{
	Format1Writes: {writes: true},
	Writes:        {writes: true},
	Checksum:      {},
	GC:            {},
	Split:         {reconfigures: true},
	ChangeMembers: {reconfigures: true},
	BeginMerge:    {reconfigures: true},
	Freeze:        {reconfigures: true},
	CommitMerge:   {reconfigures: true},
	AbortMerge:    {reconfigures: true},
	Unfreeze:      {reconfigures: true},
	EndMerge:      {reconfigures: true},
	Register:      {system: true},
	Publish:       {system: true},
	Allocate:      {system: true},
	Set:           {system: true},
	SetMembership: {system: true},
	SetHold:       {system: true},
	ReleaseHold:   {system: true},
	NoteBackup:    {system: true},
}

// KindOf returns the kind of an entry. Raft's own entries are empty, and have kind zero.
func KindOf(entry []byte) Kind {
	if len(entry) == 0 {
		return 0
	}
	return Kind(entry[0])
}

// HoldsWrites reports whether the entry holds packed kv.Writes, and not a Command.
func (k Kind) HoldsWrites() bool { return kinds[k].writes }

// IsSystem reports whether the command changes the system range's records.
func (k Kind) IsSystem() bool { return kinds[k].system }

// Reconfigures reports whether the command is a step of a split, a merge or a change
// of members.
func (k Kind) Reconfigures() bool { return kinds[k].reconfigures }
