package node

import (
	"context"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

// lockPeers implements replica.LockPeers.
type lockPeers struct{ client *client.Client }

func (p lockPeers) TakeLocks(ctx context.Context, from kv.NodeID, q api.TakeLocksRequest) (api.LockHandover, error) {
	return client.InvokeNode(ctx, p.client, from, api.TakeLocks, q)
}

func (p lockPeers) ReportWaits(ctx context.Context, q api.WaitReport) ([]kv.LockOwner, error) {
	return client.InvokeBriefly(ctx, p.client, client.SystemRange, api.ReportWaits, q)
}
