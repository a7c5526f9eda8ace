package sim

import (
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

func TestANodeStopsThoughItMissedItsDismissal(t *testing.T) {
	t.Run("cut off", func(t *testing.T) {
		setup{nodes: 4}.rehearse(t, func(d drill) {
			ms := d.cast()
			d.sever(ms[0].addr, ms[1:]...)
			d.must(d.db.Decommission(d.ctx, ms[0].id, nil))
			d.director.sleep(d.w.between(0, calmWithin))
			d.mend()
			d.until("it stops", func() bool { return ms[0].retired })
		})
	})
	t.Run("never told its ID", func(t *testing.T) {
		setup{}.rehearse(t, func(d drill) {
			m := d.cluster.add()
			registered := func() bool {
				_, ok := d.machines[0].disk.visible.Get(pair{key: store.SystemKey('n', wire.AppendFixed(nil, kv.NodeID(4)))})
				return ok
			}
			d.hold(func(_, to *process, msg rpc.Message) bool {
				_, answer := msg.(*rpc.ResponseFrame)
				return answer && to == m.p && registered()
			})
			d.leadSystem(d.machines[0])
			m.start()
			d.soon("it has been given an ID", registered)
			m.crash(false)
			d.net.intercept = nil
			d.must(d.db.Decommission(d.ctx, 4, nil))
			d.expect(m.id == 0, "it has learnt that it is node %d", m.id)
			m.start()
			d.until("it stops", func() bool { return m.retired })
		})
	})
}
