package ranges

import "github.com/shardd/shardd/store"

// lockEdits is a batch's changes to the stored locks. A lock that comes and goes
// within one batch, as most do on a follower, never reaches the engine.
type lockEdits struct {
	edits      []lockEdit
	added      map[*Lock]int // into edits
	key, value []byte        // scratch
}

type lockEdit struct {
	lock *Lock // nil once cancelled
	drop bool
}

func (es *lockEdits) add(l *Lock) {
	if es.added == nil {
		es.added = map[*Lock]int{}
	}
	es.added[l], es.edits = len(es.edits), append(es.edits, lockEdit{lock: l})
}

func (es *lockEdits) drop(l *Lock) {
	if i, ok := es.added[l]; ok {
		es.edits[i].lock = nil
	} else {
		es.edits = append(es.edits, lockEdit{l, true})
	}
}

func (es *lockEdits) write(b store.Batch) {
	for _, e := range es.edits {
		if e.lock == nil {
			continue
		}
		slot := e.lock.slot()
		es.key = store.AppendLockKey(es.key[:0], slot.key, slot.verdictOf)
		if e.drop {
			b.Delete(es.key)
		} else {
			es.value = e.lock.append(es.value[:0])
			b.Set(es.key, es.value, nil)
		}
	}
	clear(es.edits)
	clear(es.added)
	es.edits = es.edits[:0]
}
