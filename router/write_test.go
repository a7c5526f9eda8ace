package router_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/shardd/shardd/router"
)

func pair(key, value string) router.KeyValue {
	return router.KeyValue{Key: []byte(key), Value: []byte(value)}
}

func TestPutManyKeepsTheLastValueOfEachKey(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=old e=old")
		s.must(s.db.PutMany(s.ctx, nil))
		s.must(s.db.PutMany(s.ctx, []router.KeyValue{pair("d", "1"), pair("a", "2"), {Key: []byte("e")}, pair("d", "3")}))
		s.holds("a=2 d=3 e=")
	})
}

func TestPutManyWritesNothingIfAPairIsInvalid(t *testing.T) {
	s := open(t, "b")
	s.fails(s.db.PutMany(s.ctx, []router.KeyValue{pair("a", "1"), pair("", "2")}), router.ErrInvalid)
	s.fails(s.db.PutMany(s.ctx, []router.KeyValue{pair("a", "1"), pair("c", strings.Repeat("v", router.MaxValueSize+1))}), router.ErrTooLarge, `"c"`)
	s.holds("")
}

func TestPutManyTakesMoreThanOneRequest(t *testing.T) {
	inBothLayouts(t, func(s store) {
		var pairs []router.KeyValue
		for i := range 4000 {
			pairs = append(pairs, pair(fmt.Sprintf("%c%04d", 'a'+i/2000, i), fmt.Sprintf("%0400d", i)))
		}
		pairs[500].Value = make([]byte, router.MaxValueSize)
		s.must(s.db.PutMany(s.ctx, pairs))
		var stored []router.KeyValue
		for pair, err := range s.db.Scan(s.ctx, nil, nil) {
			s.must(err)
			stored = append(stored, pair)
		}
		if !reflect.DeepEqual(stored, pairs) {
			s.Errorf("the %d stored pairs are not the %d that were given", len(stored), len(pairs))
		}
	})
}
