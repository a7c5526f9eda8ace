package node

import (
	"math/rand/v2"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/store"
)

// salvagedAddr stands in for a salvaged node's address until it has started.
const salvagedAddr = "salvaged:0"

// Rebootstrap makes a salvaged engine the one node of a new cluster, which has all of its data.
// The node may have forgotten votes and acknowledged writes, so it must never again count in
// its old cluster. Under a new cluster ID no old peer or client can reach it by mistake.
func Rebootstrap(engine store.Engine) error {
	record := identityRecord{Token: kv.JoinToken(rand.Uint64()), Incarnation: 1, Node: 1}
	address := kv.Address{Node: record.Node, Incarnation: record.Incarnation, Addr: salvagedAddr}
	b := engine.NewBatch()
	system, err := replicastore.Rebootstrap(engine, b, kv.NodeRecord{Address: address, Token: record.Token})
	if err != nil {
		return err
	}
	store.Save(b, identityKey, &record)
	store.Save(b, rosterKey, &api.Roster{Cluster: kv.NewClusterID(rand.Uint64()), System: system, Addresses: []kv.Address{address}})
	return b.Commit(true)
}
