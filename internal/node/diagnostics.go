package node

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/version"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system"
	"github.com/shardd/shardd/rpc"
)

// diagnoser answers api.Diagnose. It only reads what the node keeps anyway.
type diagnoser struct {
	clock     sched.Runtime
	started   time.Time
	loop      *replica.Loop
	sessions  *rpc.Sessions
	directory Directory
	readers   *clusterReaders
	// certificateExpiry is nil without TLS.
	certificateExpiry func() time.Time
}

func (g diagnoser) diagnose(ctx context.Context, _ api.None) (api.Diagnostics, error) {
	d, err := g.loop.Diagnose(ctx)
	if err != nil {
		return d, err
	}
	d.Build = version.Build()
	d.Uptime = g.clock.Now().Sub(g.started)
	d.Clients, d.MaxClients = g.sessions.Clients()
	if g.certificateExpiry != nil {
		d.CertificateExpiry = g.certificateExpiry().Unix()
	}
	d.Readers = g.readers.list()

	name := func(c *api.Client) { c.Name = g.sessions.ClientName(c.ID) }
	for i := range d.Readers {
		if d.Readers[i].Hold == "" {
			name(&d.Readers[i].Client)
		}
	}
	for i := range d.Locks {
		lock := &d.Locks[i]
		name(&lock.Holder)
		for j := range lock.Waiters {
			name(&lock.Waiters[j])
		}
	}
	d.DamagedFiles, err = g.directory.DamagedFiles()
	return d, err
}

// clusterReaders lists the cluster's long readers while this node leads the system range.
// Any goroutine may use it.
type clusterReaders struct{ latest atomic.Pointer[systemTerm] }

type systemTerm struct {
	leader  *replica.Handle
	readers *system.ProtectedTimestamps
}

func (r *clusterReaders) list() []api.Reader {
	term := r.latest.Load()
	if term == nil {
		return nil
	}
	if _, err := term.leader.State(); err != nil {
		return nil
	}
	return term.readers.List()
}
