package node

import (
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const retirePatience = 5 * time.Second

// Retire hands the node's leaderships to others, so that stopping it delays no
// call. It returns when that is done, or has taken too long.
func (n *Node) Retire(ctx context.Context) {
	s := n.server.Load()
	if s == nil {
		return
	}
	ctx, cancel := n.tasks.WithTimeout(ctx, retirePatience)
	defer cancel()
	// A range that comes back has found its other nodes stopping too.
	first := map[kv.RangeID]*leader{}
	for {
		left, _ := onLoop(s.env, func() (int, error) { return s.table.handOverAll(first), nil })
		if left == 0 || !sched.Sleep(ctx, n.tasks, relocatePoll) {
			return
		}
	}
}

// handOverAll returns how many transfers are under way.
func (t *table) handOverAll(first map[kv.RangeID]*leader) (left int) {
	t.stopping = true
	t.version++
	t.ordered.Scan(func(id kv.RangeID, r *replica) bool {
		if r.leader == nil || (first[id] != nil && first[id] != r.leader) {
			return true
		}
		lagging := append(r.group.Lagging(), t.self.Node)
		heirs := slices.DeleteFunc(r.state.Desc.Members.Voters(), func(n kv.NodeID) bool { return slices.Contains(lagging, n) })
		if len(heirs) > 0 {
			first[id] = r.leader
			r.leader.offer(heirs[uint64(id)%uint64(len(heirs))], "the node is stopping")
			left++
		}
		return true
	})
	return left
}
