package system

import (
	"context"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
)

// BackupRegistry numbers and remembers the backups that have been begun. A cluster whose
// directories were put back from copies has forgotten those made since, which its timestamps
// do not show.
type BackupRegistry struct {
	leader   *replica.Handle
	contents *sysrange.State
}

// Note answers api.NoteBackup.
func (b BackupRegistry) Note(_ context.Context, q api.BackupNote) (uint64, error) {
	if _, err := b.leader.ConfirmedState(); err != nil {
		return 0, err
	}
	if q.BaseNumber != 0 && !b.contents.RemembersBackup(q.BaseNumber, q.BaseToken) {
		return 0, nil
	}
	effect, err := replica.Propose(b.leader, sysrange.NoteBackup{Token: q.Token})
	if err != nil {
		return 0, err
	}
	return effect.Number, nil
}

// NewBackupRegistry returns the registry for one term of leading the system range.
func NewBackupRegistry(leader *replica.Handle, contents *sysrange.State) BackupRegistry {
	return BackupRegistry{leader: leader, contents: contents}
}
