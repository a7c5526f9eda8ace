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

// liveness is a Client's failure detector. It combines the evidence of all calls, so it finds a
// stopped node even if each call is too short to do so. Client.mu guards it.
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
	v.silentSince = time.Time{}
	v.downFrom = time.Time{}
	if owesMore {
		v.silentSince = now
	}
}

// dialed records how a dial ended. A refusal counts as hearing from the node, and a timeout does
// not.
func (v *liveness) dialed(began, now time.Time, err error) {
	v.dialErr = err
	v.dialedAt = now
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

// since returns the time from t to now, or zero if t is the zero time.
func since(t, now time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return now.Sub(t)
}

// suspect records a silence that was seen on another stream.
func (v *liveness) suspect(now time.Time, silence time.Duration) {
	if v.silence(now) < silence {
		v.silentSince = now.Add(-silence)
	}
	v.lost(now)
}

// down reports whether the node has been silent for limit, and calls of down have observed that
// silence for at least confirmAfter.
func (v *liveness) down(now time.Time, limit time.Duration) bool {
	if v.silence(now) < limit-confirmAfter {
		return false
	}
	if v.downFrom.IsZero() || now.Sub(v.downFrom) > staleAfter {
		v.downFrom = now.Add(confirmAfter)
	}
	return !now.Before(v.downFrom)
}

// unreachable returns a present silence or a recent failure to dial, as an error.
func (v *liveness) unreachable(now time.Time, connected bool) error {
	if silence := v.silence(now); silence >= SuspectAfter {
		return silentFor(silence)
	}
	if !connected && now.Sub(v.dialedAt) <= staleAfter {
		return v.dialErr
	}
	return nil
}
