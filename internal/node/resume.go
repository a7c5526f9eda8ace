package node

import (
	"context"
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/rpc"
)

// resumer starts a node whose directory belongs to a cluster. It first makes an inquiry among
// the node's peers, and it answers their inquiries in turn. Package lineage has the protocol.
// Its methods run on tasks.
type resumer struct {
	config   Config
	tasks    *sched.Group
	identity *identity
	state    *servingState
	refusals *refusalLog
	serve    func() (*server, error)

	// copied is set if the directory was taken for a copy at the start.
	copied bool
	// relocated is set while such a copy is at a new address, and has yet to begin its
	// incarnation. It is guarded by identity.changing.
	relocated bool
}

// start does not wait for peers. If there are any to ask, the node serves later.
func (r *resumer) start() error {
	inquiry := r.newInquiry()
	r.copied, r.relocated = inquiry.Copied, inquiry.Relocated()
	if !inquiry.MayWait() {
		return r.inquireAndServe(inquiry)
	}
	r.tasks.Go(func() { r.tasks.CancelOn(r.inquireAndServe(inquiry)) })
	return nil
}

func (r *resumer) newInquiry() *lineage.Inquiry {
	id := r.identity
	q := &lineage.Inquiry{
		Self: id.address(r.config.Advertise), Stored: id.nodes.Roster(), Join: r.config.Join, LastJoin: id.current().Join,
		LossAccepted: id.lossAccepted, Offline: r.config.Offline,
		Tracker: id.tracker, Runtime: r.config.Runtime, Ask: r.ask,
	}
	q.Copied = id.directory.Copied() || (q.Detached() && !q.LossAccepted)
	return q
}

func (r *resumer) inquireAndServe(inquiry *lineage.Inquiry) error {
	ctx, id := r.tasks.Context(), r.identity
	found, err := inquiry.Run(ctx, r.reportWait)
	if errors.Is(err, rpc.ErrFenced) {
		return id.saveFenced(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.beginIncarnation(ctx, found); err != nil {
		return err
	}
	if inquiry.Copied {
		inquiry = r.newInquiry()
		inquiry.Copied, inquiry.TakingOver = true, true
		if found, err = inquiry.Run(ctx, r.reportWait); err != nil {
			return err
		}
	}
	if err := id.confirm(found.Logs); err != nil {
		return err
	}
	s, err := r.serve()
	if err != nil {
		return err
	}
	r.tasks.Go(func() { r.keepRegistering(ctx, s.client) })
	r.tasks.Go(func() { r.tasks.CancelOn(inquiry.FollowJoinList(ctx, id.nodes)) })
	return nil
}

func (r *resumer) beginIncarnation(ctx context.Context, found lineage.Outcome) error {
	id := r.identity
	if err := id.changing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer id.changing.Release(1)
	if original := id.nodes.Cluster(); found.Roster.Cluster != original {
		r.config.Logger.Info("this copy of a cluster becomes a cluster of its own", "cluster", found.Roster.Cluster, "original", original)
	}
	r.relocated = false
	return id.beginIncarnation(r.config, found)
}

// keepRegistering returns once the system range knows this incarnation's address and zone.
func (r *resumer) keepRegistering(ctx context.Context, c *client.Client) {
	for ctx.Err() == nil {
		if registration, err := register(ctx, r.tasks, c, r.identity.nodeRecord(r.config)); err == nil {
			r.identity.nodes.Learn(registration.Roster)
			return
		}
	}
}

func (r *resumer) reportWait(reason string) {
	if last := r.state.waitingFor.Swap(&reason); last == nil || *last != reason {
		r.config.Logger.Warn("waiting for other nodes before serving", "reason", reason)
	}
}

func (r *resumer) ask(ctx context.Context, addr string, q api.AttestRequest) (api.Attestation, error) {
	attestation, err := client.InvokeAt(ctx, r.config.Runtime, r.config.Network, addr, api.Attest, q)
	r.refusals.outgoing(err)
	return attestation, err
}

// attest answers another node's inquiry.
func (r *resumer) attest(ctx context.Context, q api.AttestRequest) (a api.Attestation, err error) {
	id := r.identity
	if id.current().Node == 0 {
		return a, nil
	}
	s := r.state.server.Load()
	if s == nil { // then the identity may be changing, and the engine being reopened
		if err := id.changing.Acquire(ctx, 1); err != nil {
			return a, err
		}
		defer id.changing.Release(1)
		a.Copied, a.Relocated = r.copied, r.relocated
	}
	if q.Takeover != nil && q.Takeover.Cluster == id.nodes.Cluster() {
		if err := id.tracker.Fence(q.Node, q.Takeover.Lineage); err != nil {
			return a, err
		}
	}
	a.Address = id.address(r.config.Advertise)
	a.Roster = id.nodes.Roster()
	a.Parent = id.current().Parent
	a.Credentials = id.tracker.Credentials(q.Node)
	if s != nil {
		live, err := s.loop.Live(ctx, q.Node)
		if err != nil {
			return a, err
		}
		a.Serving, a.Hearing = true, len(live) > 0
	}
	if q.WantLogs {
		a.Logs, err = lineage.SharedLogs(r.config.Engine, a.Address.Node, q.Node)
	}
	return a, err
}
