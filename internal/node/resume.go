package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/rpc"
)

// A node whose directory belongs to a cluster resumes only after an inquiry among its
// peers, and answers their inquiries in turn. Package lineage has the protocol.

// Why a node may not resume.
var (
	ErrOutdated       = lineage.ErrOutdated
	ErrTwin           = lineage.ErrTwin
	ErrOtherCluster   = lineage.ErrOtherCluster
	ErrDecommissioned = lineage.ErrDecommissioned
)

// resume does not wait for peers. If there are any to ask, the node serves later.
func (n *Node) resume() error {
	inquiry := n.newInquiry()
	n.copied, n.relocated = inquiry.Copied, inquiry.Relocated()
	if !inquiry.MayWait() {
		return n.inquireAndServe(inquiry)
	}
	n.tasks.Go(func() {
		if err := n.inquireAndServe(inquiry); err != nil {
			n.tasks.Cancel(err)
		}
	})
	return nil
}

func (n *Node) newInquiry() *lineage.Inquiry {
	id := n.identity
	record, _ := id.get()
	q := &lineage.Inquiry{
		Self: n.record().Address, Stored: id.book.Roster(), Join: n.config.Join, LastJoin: record.Join,
		LossAccepted: id.lossAccepted, Offline: n.config.Offline,
		Tracker: id.tracker, Runtime: n.config.Runtime, Ask: n.askAttestation,
	}
	q.Copied = id.directory.Copied() || (q.Detached() && !q.LossAccepted)
	return q
}

func (n *Node) inquireAndServe(inquiry *lineage.Inquiry) error {
	ctx, id := n.Context(), n.identity
	found, err := inquiry.Run(ctx, n.setObstacle)
	if errors.Is(err, rpc.ErrFenced) {
		return id.barSelf(ctx)
	}
	if err != nil {
		return err
	}
	if err := n.beginIncarnation(found); err != nil {
		return err
	}
	if inquiry.Copied {
		inquiry = n.newInquiry()
		inquiry.Copied, inquiry.TakingOver = true, true
		if found, err = inquiry.Run(ctx, n.setObstacle); err != nil {
			return err
		}
	}
	if err := id.adopt(found.Logs); err != nil {
		return err
	}
	if err := n.startServer(); err != nil {
		return err
	}
	n.tasks.Go(n.register)
	n.tasks.Go(func() {
		if err := inquiry.FollowJoinList(ctx, id.book); err != nil {
			n.tasks.Cancel(err)
		}
	})
	return nil
}

func (n *Node) beginIncarnation(found lineage.Outcome) error {
	id := n.identity
	if err := id.settling.Acquire(n.Context(), 1); err != nil {
		return err
	}
	defer id.settling.Release(1)
	if original := id.book.Cluster(); found.Roster.Cluster != original {
		n.config.Logger.Info("this copy of a cluster becomes a cluster of its own", "cluster", found.Roster.Cluster, "original", original)
	}
	n.relocated = false
	return id.begin(n.config.Advertise, n.config.Join, found)
}

func (n *Node) setObstacle(reason string) {
	if last := n.obstacle.Swap(&reason); last == nil || *last != reason {
		n.config.Logger.Warn("waiting for other nodes before serving", "reason", reason)
	}
}

// notServing says why the node has no server yet.
func (n *Node) notServing() error {
	record, _ := n.identity.get()
	switch obstacle := n.obstacle.Load(); {
	case record.Node == 0:
		return errNoCluster
	case obstacle == nil:
		return fmt.Errorf("node %d is starting", record.Node)
	default:
		return fmt.Errorf("node %d is not serving yet: %s", record.Node, *obstacle)
	}
}

func (n *Node) askAttestation(ctx context.Context, addr string, q api.AttestRequest) (api.Attestation, error) {
	attestation, err := client.InvokeAt(ctx, n.config.Runtime, n.config.Network, addr, api.Attest, q)
	n.reportRefusal(err)
	return attestation, err
}

// reportRefusal logs an error that no retry will cure, such as a mismatch of builds or of TLS.
func (n *Node) reportRefusal(err error) {
	if errors.Is(err, api.ErrRefused) {
		n.refusals.warn(n.config.Logger, "cannot connect to a node", err)
	}
}

// reportStranger logs a stream from a node of another cluster. A node that has lost its
// directory, and been started without a join list, has no other sign of what it has done.
func (n *Node) reportStranger(h rpc.Hello) {
	if h.From.Node != 0 {
		n.refusals.warn(n.config.Logger, "refused a node", fmt.Errorf(
			"%s, of cluster %v, expects its node %d here. If this is that node on a new directory, empty the directory and start it with --join",
			h.From.Addr, h.Cluster, h.To))
	}
}

// attest answers another node's inquiry.
func (n *Node) attest(ctx context.Context, q api.AttestRequest) (a api.Attestation, err error) {
	id := n.identity
	if record, _ := id.get(); record.Node == 0 {
		return a, nil
	}
	s := n.server.Load()
	if s == nil { // then the identity may be changing, and the engine being reopened
		if err := id.settling.Acquire(ctx, 1); err != nil {
			return a, err
		}
		defer id.settling.Release(1)
	}
	if q.Takeover != nil && q.Takeover.Cluster == id.book.Cluster() {
		if err := id.tracker.Fence(q.Node, q.Takeover.Lineage); err != nil {
			return a, err
		}
	}
	record, _ := id.get()
	a = api.Attestation{Address: n.record().Address, Roster: id.book.Roster(), Parent: record.Parent, Credentials: id.tracker.Credentials(q.Node)}
	if s != nil {
		a.Serving = true
		a.Hearing, err = glance(ctx, s.env, func() bool { return s.host.Live(q.Node) })
	} else {
		a.Copied, a.Relocated = n.copied, n.relocated
	}
	if err == nil && q.WantLogs {
		a.Logs, err = lineage.SharedLogs(n.config.Engine, record.Node, q.Node)
	}
	return a, err
}
