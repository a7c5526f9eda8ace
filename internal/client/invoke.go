package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
)

// downAfter is how long a node may be silent before a call that only it can answer is given up.
const downAfter = time.Second

// Invoke calls a method of a range's leader, with retries.
func Invoke[Q, R any](ctx context.Context, c *Client, t api.Target, m api.Method[Q, R], q Q) (r R, err error) {
	request := api.Request{Op: m.Op, Key: t.Key, Body: wire.Marshal(&q)}
	op := operation{target: t, changes: m.Changes, timeout: m.Timeout}
	response, err := c.send(ctx, op, func(api.Route, bool) api.Request { return request })
	if err == nil {
		err = wire.Unmarshal(response.Body, &r)
	}
	return r, err
}

// InvokeBriefly is Invoke within BriefTimeout, for background work that will be tried again.
func InvokeBriefly[Q, R any](ctx context.Context, c *Client, t api.Target, m api.Method[Q, R], q Q) (R, error) {
	ctx, cancel := c.Tasks.WithTimeout(ctx, BriefTimeout)
	defer cancel()
	return Invoke(ctx, c, t, m, q)
}

// InvokeNode makes one attempt at a method of a node. It gives up if the node is down,
// however long the method may take.
func InvokeNode[Q, R any](ctx context.Context, c *Client, node kv.NodeID, m api.Method[Q, R], q Q) (R, error) {
	conn := c.conns.to(node)
	r, err := invokeOnce(ctx, conn, m, q, m.Timeout, func() bool { return conn.Down(downAfter + c.conns.dialTime) })
	if err != nil {
		err = fmt.Errorf("node %d: %w", node, err)
	}
	return r, err
}

// InvokeAt makes one attempt at a method of whatever node is at addr, over a connection
// of its own.
func InvokeAt[Q, R any](ctx context.Context, rt sched.Runtime, network rpc.Network, addr string, m api.Method[Q, R], q Q) (R, error) {
	return invokeAt(ctx, rt, network, addr, m, q, m.Timeout)
}

func invokeAt[Q, R any](ctx context.Context, rt sched.Runtime, network rpc.Network, addr string, m api.Method[Q, R], q Q, timeout time.Duration) (R, error) {
	tasks := sched.NewGroup(ctx, rt)
	defer tasks.Wait()
	defer tasks.Cancel(nil)
	conn := rpc.NewClient(tasks, func(ctx context.Context, session rpc.SessionID) (rpc.Stream, error) {
		return rpc.Open(ctx, rt, network, addr, rpc.Hello{Purpose: rpc.ForCalls, Session: session})
	})
	r, err := invokeOnce(ctx, conn, m, q, timeout, nil)
	if _, notReady := errors.AsType[*api.Hint](err); notReady {
		err = fmt.Errorf("the node at %s is not ready: %w", addr, err)
	} else if err != nil && !IsFinal(err) {
		err = noAnswerAt(addr, err)
	}
	return r, err
}

func invokeOnce[Q, R any](ctx context.Context, conn *rpc.Client, m api.Method[Q, R], q Q, timeout time.Duration, giveUp func() bool) (r R, err error) {
	timeout = max(timeout, BriefTimeout)
	wait := rpc.Wait{Timeout: timeout, Limit: timeout, SuspectAfter: rpc.SuspectAfter, GiveUp: giveUp}
	body, err := callOnce(ctx, conn, api.Request{Op: m.Op, Body: wire.Marshal(&q)}, wait)
	if err == nil {
		err = wire.Unmarshal(body, &r)
	}
	return r, err
}

// callOnce returns the body of an OK response, and any other response as an error.
func callOnce(ctx context.Context, conn *rpc.Client, request api.Request, wait rpc.Wait) ([]byte, error) {
	response, err := conn.CallWithin(ctx, request, wait)
	if err == nil {
		err = response.Err()
	}
	if err != nil {
		return nil, err
	}
	if response.Code != api.OK {
		return nil, decodeHint(response)
	}
	return response.Body, nil
}

func decodeHint(response api.Response) *api.Hint {
	var hint api.Hint
	if err := wire.Unmarshal(response.Body, &hint); err != nil {
		return &api.Hint{Reason: err.Error()}
	}
	return &hint
}
