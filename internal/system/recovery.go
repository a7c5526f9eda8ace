package system

import (
	"slices"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

// recoveryFinisher does what is left after an unsafe recovery, whether or not the command
// that began it lived to the end. It belongs to the driver's task.
type recoveryFinisher struct {
	directory      *rpc.NodeDirectory
	contents       *sysrange.State
	decommissioner *Decommissioner
	publish        func(...*kv.Descriptor)
	// republished is set once every range has been offered to the range directory in this term.
	republished bool
}

// finish records the fenced nodes as removed. Once in each term it also restores the range
// directory, which may have gone back in time with the system range.
func (f *recoveryFinisher) finish(cluster *admin.View) {
	fenced := f.directory.Roster().Fenced
	if len(fenced) == 0 {
		return
	}
	for _, record := range f.contents.Nodes() {
		if id := record.Address.Node; record.Membership != kv.Removed && slices.Contains(fenced, id) {
			_ = f.decommissioner.setMembership(id, record.Membership, kv.Removed) // or the next round will
		}
	}
	if f.republished {
		return
	}
	f.republished = cluster.Complete() == nil
	for _, status := range cluster.Ranges {
		if desc := status.Route.Desc; status.Leading && !f.contents.Knows(desc) {
			f.publish(desc)
		}
	}
}
