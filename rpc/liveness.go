package rpc

import (
	"time"
)

const (
	// SuspectAfter is how long a node may owe a response before it has missed two heartbeats.
	SuspectAfter = 500 * time.Millisecond
	// confirmAfter is how long a silence is watched before the node counts as down. The
	// client itself may have been paused, and have frames that it has yet to read.
	confirmAfter = 100 * time.Millisecond
	// staleAfter is how long a failed dial, or a confirmed silence, counts as evidence.
	staleAfter = time.Second
)

// liveness is what a Client knows of its node, from all calls together. It is what lets
// calls that are each too short to judge the node still find that it has stopped.
type liveness struct {
	// silentSince is when the client began to wait for any frame, heartbeats included, or
	// for a stream to open. It is zero while the client waits for nothing.
	silentSince time.Time
	// downFrom, if set, is when the present silence will have been confirmed.
	downFrom time.Time
	// dialErr is why the last dial failed, at dialedAt.
	dialErr  error
	dialedAt time.Time
}

// expect notes that the node owes the client a frame.
func (v *liveness) expect(now time.Time) {
	if v.silentSince.IsZero() {
		v.silentSince = now
	}
}

// heard ends a silence. The next begins at once if the node owes more.
func (v *liveness) heard(now time.Time, owesMore bool) {
	v.silentSince, v.downFrom = time.Time{}, time.Time{}
	if owesMore {
		v.silentSince = now
	}
}

// dialed notes how a dial ended. One that was refused is an answer, unlike one that timed out.
func (v *liveness) dialed(began, now time.Time, err error) {
	v.dialErr, v.dialedAt = err, now
	if err == nil || now.Sub(began) < handshakeTimeout {
		v.heard(now, false)
	}
}

// lost notes the end of a stream. A silence goes on if the next dial follows soon.
func (v *liveness) lost(now time.Time) { v.dialedAt = now }

// dialing notes the start of a dial.
func (v *liveness) dialing(now time.Time) {
	if now.Sub(v.dialedAt) > staleAfter {
		v.heard(now, false)
	}
	v.expect(now)
}

func (v *liveness) silence(now time.Time) time.Duration { return since(v.silentSince, now) }

// since is zero for the zero time.
func since(t, now time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return now.Sub(t)
}

// Suspect says that the node has been silent on some other stream. Its next frame clears it.
func (c *Client) Suspect(silence time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, now := &c.liveness, c.tasks.Now()
	if v.silence(now) < silence {
		v.silentSince = now.Add(-silence)
	}
	v.lost(now)
}

// Down reports whether the node has been silent for longer than limit. It must be asked
// repeatedly: it agrees only to a silence that has outlasted an earlier question.
func (c *Client) Down(limit time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, now := &c.liveness, c.tasks.Now()
	if v.silence(now) < limit-confirmAfter {
		return false
	}
	if v.downFrom.IsZero() || now.Sub(v.downFrom) > staleAfter {
		v.downFrom = now.Add(confirmAfter)
	}
	return !now.Before(v.downFrom)
}

// Unreachable returns the evidence, if there is any, that the node cannot be reached now.
func (c *Client) Unreachable() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, now := &c.liveness, c.tasks.Now()
	recent := now.Sub(v.dialedAt) <= staleAfter
	if silence := v.silence(now); silence >= SuspectAfter {
		return silentFor(silence)
	}
	if c.link == nil && recent {
		return v.dialErr
	}
	return nil
}

// unresponsive returns for how long the node has been silent, or has answered none of
// its calls, whichever is longer. The caller holds c.mu.
func (c *Client) unresponsive(now time.Time) time.Duration {
	if c.link == nil {
		return c.liveness.silence(now)
	}
	return max(c.liveness.silence(now), since(c.link.owed, now))
}

// silentFor is the failure of a call to a node that has sent nothing for some time.
type silentFor time.Duration

func (d silentFor) Error() string {
	return "it has been silent for " + time.Duration(d).Round(100*time.Millisecond).String()
}

// Delayed is the failure of a call that was still waiting at a live node, for this reason.
type Delayed string

func (d Delayed) Error() string { return string(d) }
