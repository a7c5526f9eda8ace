package rpc

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

func TestParseAddrs(t *testing.T) {
	got, err := ParseAddrs(" a:1, b:2,,a:1", "[::1]:3 c:4,")
	if err != nil || !slices.Equal(got, []string{"a:1", "b:2", "[::1]:3", "c:4"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{"host", "host:", "host:port", "host:65536", "http://host:1"} {
		if _, err := ParseAddrs("a:1", bad); !errors.Is(err, kv.ErrInvalid) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestDirectoryTakesOnlyNewsOfItsCluster(t *testing.T) {
	roster := func(cluster kv.ClusterID, age int, addr string) api.Roster {
		return api.Roster{Cluster: cluster, System: &kv.Descriptor{Generation: kv.Generation(age)}, Addresses: []kv.Address{{Node: 1, Incarnation: kv.Incarnation(age), Addr: addr}}, Fenced: nil, Removed: nil}
	}
	changes := 0
	directory := NodeDirectory{Changed: func() { changes++ }}
	for _, r := range []api.Roster{roster(5, 1, "first"), roster(0, 3, "moved"), roster(5, 2, "late"), roster(5, 3, "same"), roster(6, 9, "foreign")} {
		directory.Learn(r)
	}
	if got := directory.Roster(); changes != 2 || !reflect.DeepEqual(got, roster(5, 3, "moved")) {
		t.Errorf("got %+v after %d changes", got, changes)
	}
}
