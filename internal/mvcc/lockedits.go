package mvcc

import (
	"github.com/shardd/shardd/store"
)

// lockEdits is a batch's changes to the stored locks. A lock that is added and dropped
// within one batch, as most are on a follower, never reaches the engine.
type lockEdits struct {
	edits []lockEdit
	// added has the index in edits of each lock that this batch adds.
	added      map[*Lock]int
	key, value []byte // scratch
}

type lockEdit struct {
	lock *Lock // nil if the edit has been cancelled
	drop bool
}

func (es *lockEdits) add(l *Lock) {
	if es.added == nil {
		es.added = map[*Lock]int{}
	}
	es.added[l] = len(es.edits)
	es.edits = append(es.edits, lockEdit{lock: l})
}

func (es *lockEdits) drop(l *Lock) {
	if i, ok := es.added[l]; ok {
		es.edits[i].lock = nil
	} else {
		es.edits = append(es.edits, lockEdit{lock: l, drop: true})
	}
}

// flush moves the edits to b.
func (es *lockEdits) flush(b store.Batch) {
	for _, e := range es.edits {
		if e.lock == nil {
			continue
		}
		item := itemOf(e.lock)
		es.key = store.AppendLockKey(es.key[:0], item.key, item.recordOf)
		if e.drop {
			b.Delete(es.key)
		} else {
			es.value = e.lock.Append(es.value[:0])
			b.Set(es.key, es.value, nil)
		}
	}
	clear(es.edits)
	clear(es.added)
	es.edits = es.edits[:0]
}
