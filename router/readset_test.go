package router

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

func TestReadSetGrowsOnlyWithNewKeys(t *testing.T) {
	const distinct = 100
	var r readSet
	for i := range 100 * distinct {
		if span := kv.Point(fmt.Append(nil, i%distinct)); i%3 == 0 {
			r.open(&span)
			r.close(&span)
		} else {
			r.add(span)
		}
	}
	if kept := len(r.spans) + len(r.growing); len(r.all()) != distinct || kept > 3*distinct {
		t.Errorf("%d keys were read; the set has %d, in %d entries", distinct, len(r.all()), kept)
	}
}
