package rpc

import (
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

// call is one request of a Client. Its fields are guarded by Client.mu until it is finished.
type call struct {
	request api.Request
	key     []byte // a copy: a caller that gives up may reuse its own at once
	done    sched.Signal
	// companion, if set, must also end before done is notified, unless the call fails or is redirected.
	companion *SharedCall
	// shared is set, in place of done, if this is the call of a SharedCall.
	shared *SharedCall

	// These are set when the call is sent. sentThrough is the value of credit.sent just after
	// the call's frame was counted.
	link        *link
	sentAt      time.Time
	sentThrough int
	// delay is what the node has said that the call waits for.
	delay Delayed

	finished bool
	response api.Response
	err      error
}

func (k *call) finish(response api.Response, err error) {
	if k.finished {
		return
	}
	k.finished = true
	k.response = response
	k.err = err
	switch {
	case k.shared != nil:
		k.shared.end()
	case k.companion != nil && err == nil && response.Code != api.Redirect:
		k.companion.notifyWhenEnded(k.done)
	default:
		k.done.Notify()
	}
}

// callQueue is the calls that have yet to be sent, in order. Client.mu guards it.
type callQueue struct {
	calls []*call
	// abandoned counts those among them whose callers have given up.
	abandoned int
	// shared has those that further callers may join.
	shared map[sharedKey]*SharedCall
}

func (q *callQueue) add(k *call) {
	q.calls = append(q.calls, k)
	if k.shared != nil {
		if q.shared == nil {
			q.shared = map[sharedKey]*SharedCall{}
		}
		q.shared[sharedKey{k.request.Op, k.request.Range}] = k.shared
	}
}

// stopSharing keeps callers from joining a call that leaves the queue.
func (q *callQueue) stopSharing(k *call) {
	if k.shared != nil {
		delete(q.shared, sharedKey{k.request.Op, k.request.Range})
	}
}

// abandon frees a queued call's request at once. Abandoned calls leave the queue once they make
// up more than half of it.
func (q *callQueue) abandon(k *call) {
	q.stopSharing(k)
	k.request = api.Request{}
	q.abandoned++
	if 2*q.abandoned > len(q.calls) {
		q.dropAbandoned()
	}
}

func (q *callQueue) dropAbandoned() {
	if q.abandoned > 0 {
		q.calls = slices.DeleteFunc(q.calls, func(k *call) bool { return k.finished })
		q.abandoned = 0
	}
}

// fail ends every call with an ErrNotSent.
func (q *callQueue) fail(cause error) {
	for _, k := range q.calls {
		k.finish(api.Response{}, notSent{cause})
	}
	*q = callQueue{}
}

// link is one stream of a Client, and the calls sent on it. Client.mu guards all but the stream.
type link struct {
	Stream
	pending map[uint64]*call // by tag
	credit  credit
	// waitingSince is when the first frame was sent after the last one received, or zero if none
	// was. lastReceived is when that last frame arrived. A heartbeat changes neither, since it
	// shows that the node is alive but not that it makes progress.
	waitingSince time.Time
	lastReceived time.Time
}

// awaitsCredit reports whether the link may send nothing until the node has granted credit.
func (l *link) awaitsCredit() bool { return l.credit.asked > 0 }

// fill moves a frame's worth of calls from the queue to the link, or has the frame ask for credit.
func (l *link) fill(frame *RequestFrame, queue *callQueue, now time.Time) {
	if len(queue.calls) > 0 && l.waitingSince.IsZero() {
		l.waitingSince = now
	}
	n, ask := l.credit.spend(queue.calls)
	frame.Asks = ask
	frame.Requests = frame.Requests[:0]
	for _, k := range queue.calls[:n] {
		queue.stopSharing(k)
		k.link = l
		k.sentAt = now
		k.sentThrough = l.credit.sent
		l.pending[k.request.Tag] = k
		frame.Requests = append(frame.Requests, k.request)
	}
	queue.calls = slices.Delete(queue.calls, 0, n)
}

// deliver finishes the calls that a frame answers, and reports whether it grants credit.
func (l *link) deliver(responses []api.Response, now time.Time) (granted bool) {
	for _, response := range responses {
		k := l.pending[response.Tag]
		switch {
		case response.Code == codeCreditGranted:
			l.credit.grant()
			granted = true
		case k == nil: // a notice for no call, or the answer to one that was given up
		case response.Code == codeWaiting:
			k.delay = Delayed(response.Body)
		default:
			delete(l.pending, response.Tag)
			l.credit.admitted = max(l.credit.admitted, k.sentThrough)
			k.finish(response, nil)
		}
	}
	isHeartbeat := len(responses) == 1 && responses[0].Code == codeWaiting && responses[0].Tag == 0
	if !isHeartbeat {
		l.lastReceived = now
		l.waitingSince = time.Time{}
		if l.awaitsCredit() {
			l.waitingSince = now
		}
	}
	return granted
}

// fail ends the pending calls, in the order that they were made.
func (l *link) fail(err error) {
	for _, tag := range slices.Sorted(maps.Keys(l.pending)) {
		l.pending[tag].finish(api.Response{}, err)
	}
}
