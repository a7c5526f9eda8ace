package ranges

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// Checksum changes nothing. It gives each replica a view of itself at one index.
type Checksum struct{}

func (Checksum) kind() kind { return kindChecksum }

func (Checksum) apply(_ *batch, s *State, _ *Effect) error {
	return s.CheckServing(s.Desc.Generation) // a frozen range's data may be its neighbour's by now
}

// Digest hashes everything that a range replicates: just what a snapshot carries.
// It stops early, with an error, if stop returns one.
func Digest(v *store.View, id kv.RangeID, stop func() error) (digest api.ReplicaDigest, err error) {
	s, ok := Load(v, id)
	if !ok {
		return digest, cmp.Or(v.Err(), fmt.Errorf("range %d is not here", id))
	}
	hash := sha256.New()
	hash.Write(wire.Marshal(&s))
	err = WriteSnapshot(v, s.Desc, func(chunk []byte) error {
		hash.Write(chunk)
		return stop()
	})
	return api.ReplicaDigest(hash.Sum(nil)), err
}
