package sim

import (
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

func TestANodeStopsThoughItMissedItsDecommissioning(t *testing.T) {
	t.Run("cut off", func(t *testing.T) {
		setup{nodes: 4}.run(t, func(sc scenario) {
			ms := sc.shuffledMachines()
			sc.cutLinks(ms[0].addr, ms[1:]...)
			sc.must(sc.db.Decommission(sc.ctx, ms[0].id, nil))
			sc.driver.sleep(sc.w.between(0, recoveryTimeout))
			sc.heal()
			sc.until("it stops", func() bool { return ms[0].retired })
		})
	})
	t.Run("never told its ID", func(t *testing.T) {
		setup{}.run(t, func(sc scenario) {
			m := sc.cluster.add()
			registered := func() bool {
				_, ok := sc.machines[0].disk.visible.Get(pair{key: store.SystemKey('n', wire.AppendFixed(nil, kv.NodeID(4)))})
				return ok
			}
			sc.hold(func(_, to *process, msg rpc.Message) bool {
				_, answer := msg.(*rpc.ResponseFrame)
				return answer && to == m.p && registered()
			})
			sc.transferSystemLeader(sc.machines[0])
			m.start()
			sc.pollUntil("it has been given an ID", registered)
			m.crash(false)
			sc.net.intercept = nil
			sc.must(sc.db.Decommission(sc.ctx, 4, nil))
			sc.expect(m.id == 0, "it has learnt that it is node %d", m.id)
			m.start()
			sc.until("it stops", func() bool { return m.retired })
		})
	})
}
