package sysrange

import (
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/store"
)

// maxBackups is how many backups a cluster remembers. The outcome of logged entries depends on it.
const maxBackups = 1 << 16

func backupKey(number uint64) []byte {
	return store.SystemKey(backupRecord, wire.AppendFixed(nil, number))
}

// NoteBackup remembers a backup by a random token, and returns its number.
type NoteBackup struct {
	Token uint64
}

// Kind implements raftcmd.Command.
func (NoteBackup) Kind() raftcmd.Kind { return raftcmd.NoteBackup }

func (c NoteBackup) apply(s *State, b store.Batch) (uint64, error) {
	number, err := Allocate{Counter: Backups, Count: 1}.apply(s, b)
	s.backups[number] = c.Token
	store.Save(b, backupKey(number), &c.Token)
	if number > maxBackups {
		delete(s.backups, number-maxBackups)
		b.Delete(backupKey(number - maxBackups))
	}
	return number, err
}
