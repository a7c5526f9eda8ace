package system

import (
	"context"

	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
)

// BackupCounter counts the backups that have been begun. A cluster whose directories were put
// back from copies has forgotten those made since, which its timestamps do not show.
type BackupCounter struct {
	leader   *replica.Handle
	contents *sysrange.State
}

// Note answers api.NoteBackup.
func (b BackupCounter) Note(_ context.Context, base uint64) (uint64, error) {
	if _, err := b.leader.ConfirmedState(); err != nil {
		return 0, err
	}
	if b.contents.Allocated(sysrange.Backups) < base {
		return 0, nil
	}
	effect, err := replica.Propose(b.leader, sysrange.Allocate{Counter: sysrange.Backups, Count: 1})
	if err != nil {
		return 0, err
	}
	return effect.Number, nil
}

// NewBackupCounter returns the counter for one term of leading the system range.
func NewBackupCounter(leader *replica.Handle, contents *sysrange.State) BackupCounter {
	return BackupCounter{leader: leader, contents: contents}
}
