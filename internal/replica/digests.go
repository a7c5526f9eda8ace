package replica

import (
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// keptDigests lets comparisons of one range overlap.
const keptDigests = 4

// digest is a replica's answer to a Checksum entry.
type digest struct {
	index    kv.Index
	response api.DigestResponse
	// predatesRebuild is set if the replica has been rebuilt since, and the answer says nothing of it.
	predatesRebuild bool
}

// digests is a replica's latest answers, oldest first.
type digests []*digest

func (ds digests) with(d *digest) digests { return append(ds[max(0, len(ds)+1-keptDigests):], d) }

// at returns the answer for an index, or nil.
func (ds digests) at(index kv.Index) *digest {
	for _, d := range ds {
		if d.index == index {
			return d
		}
	}
	return nil
}

// digestOf returns a replica's answer for an index, or how far it is from having one.
// The replica may be nil, since it may have yet to be created.
func digestOf(r *replica, index kv.Index) (api.DigestResponse, error) {
	behind := api.DigestResponse{State: api.DigestBehind}
	if r == nil {
		return behind, nil
	}
	switch d := r.digests.at(index); {
	case d != nil:
		return d.response, nil
	case r.quarantine != nil:
		return behind, ErrQuarantined
	case r.state.Applied.Index >= index:
		return behind, fmt.Errorf("its replica passed index %d without a digest", index)
	default:
		return behind, nil
	}
}
