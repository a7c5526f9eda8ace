package replica

import (
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

func TestABarrierIsUpUntilItIsLoweredOrExpires(t *testing.T) {
	var bs barriers
	start := time.Unix(0, 0)
	short, renewed, endless := kv.RequestID{Seq: 1}, kv.RequestID{Seq: 2}, kv.RequestID{Seq: 3}
	bs.raise(short, start, time.Second)
	bs.raise(renewed, start, time.Second)
	bs.raise(renewed, start.Add(time.Second), 5*time.Second)
	bs.raise(endless, start, time.Hour)

	bs.expire(start.Add(2 * time.Second))
	if bs.lower(short) {
		t.Error("a barrier outlived its time")
	}
	if !bs.lower(renewed) {
		t.Error("a renewed barrier expired")
	}
	if bs.lower(renewed) {
		t.Error("renewing a barrier raised a second one")
	}
	if !bs.anyUp() {
		t.Error("lowering one barrier lowered another")
	}
	bs.expire(start.Add(maxBarrierTime + time.Second))
	if bs.anyUp() {
		t.Error("a client has kept a barrier up beyond the limit")
	}
}
