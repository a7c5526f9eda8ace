package ranges

import (
	"github.com/shardd/shardd/internal/raftcmd"
)

// Checksum changes nothing. It marks a log index at which every replica hashes its data,
// so that the hashes can be compared.
type Checksum struct{}

// Kind implements raftcmd.Command.
func (Checksum) Kind() raftcmd.Kind { return raftcmd.Checksum }

// apply refuses a frozen range, whose data may belong to its neighbour by now.
func (Checksum) apply(_ *Batch, s *State, _ *Outcome) error {
	return s.CheckServing(s.Desc.Generation)
}
