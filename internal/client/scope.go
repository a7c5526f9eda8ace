package client

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// AttemptTimeout is how long a call's first attempt waits before another is made. It
	// doubles each time, up to maxAttemptTimeout, so that retries do not feed an overload.
	AttemptTimeout    = time.Second
	maxAttemptTimeout = 4 * time.Second
	// BriefTimeout bounds a request that nobody waits for, or that has a fallback.
	BriefTimeout = 2 * AttemptTimeout
	maxBackoff   = 100 * time.Millisecond
)

// Scope decides how long a client's calls may last. A call ends with its context, with
// Tasks, or after Timeout if its context has no deadline.
type Scope struct {
	Tasks   *sched.Group
	Timeout time.Duration
}

// Deadline returns when a call that begins now must end.
func (s Scope) Deadline(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return s.Tasks.Now().Add(s.Timeout)
}

// WithDefaultTimeout gives ctx the default deadline if it has none.
func (s Scope) WithDefaultTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return s.Tasks.WithTimeout(ctx, s.Timeout)
}

// Ended returns why a call with the given time left must end, or nil if it may go on.
func (s Scope) Ended(ctx context.Context, left time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.Tasks.Context().Err() != nil {
		return ErrClosed
	}
	if left <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

// Expired is ctx.Err, but goes by the clock too. A call ends at its deadline, which may be before the
// context's own timer has fired.
func (s Scope) Expired(ctx context.Context) error {
	err := ctx.Err()
	if deadline, ok := ctx.Deadline(); ok && err == nil && !s.Tasks.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return err
}

// Backoff returns how long to wait after n+1 failures in a row.
func (s Scope) Backoff(n int) time.Duration {
	d := min(time.Millisecond<<min(n, 10), maxBackoff)
	return d/2 + time.Duration(s.Tasks.Uint64()%uint64(d/2))
}

// Retry repeats try until it succeeds, fails with a final error, or runs out of time.
func (s Scope) Retry(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := s.WithDefaultTimeout(ctx)
	defer cancel()
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 2*maxBackoff) {
		err := try(ctx)
		if err == nil || IsFinal(err) {
			return err
		}
		// The error of a try that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sched.Sleep(ctx, s.Tasks, pause) {
			if errors.Is(last, kv.ErrUnavailable) {
				return last
			}
			return Unavailable(last.Error(), ctx.Err())
		}
	}
}

// Background runs work on a task of its own, for at most timeout.
func (s Scope) Background(timeout time.Duration, work func(context.Context)) {
	s.Tasks.Go(func() {
		ctx, cancel := s.Tasks.WithTimeout(s.Tasks.Context(), timeout)
		defer cancel()
		work(ctx)
	})
}

// IsFinal reports whether another try cannot help, or must not be made.
func IsFinal(err error) bool {
	return errors.Is(err, api.ErrRefused) || errors.Is(err, kv.ErrInvalid) || errors.Is(err, ErrClosed) ||
		errors.Is(err, kv.ErrUnknownOutcome)
}

// Unavailable returns a kv.ErrUnavailable with the given text. It also matches ended,
// which is nil or what ended the call, such as context.DeadlineExceeded.
func Unavailable(text string, ended error) error {
	return &unansweredError{outcome: kv.ErrUnavailable, text: text, ended: ended}
}

// UnknownOutcome is like Unavailable for a call that may have taken effect.
func UnknownOutcome(text string, ended error) error {
	return &unansweredError{outcome: kv.ErrUnknownOutcome, text: text, ended: ended}
}

// OutOfTime is the error of a call that ended while cause still stood in its way.
func OutOfTime(cause, ended error) error {
	return Unavailable(strings.TrimPrefix(cause.Error(), kv.ErrUnavailable.Error()+": "), ended)
}

// unansweredError is how a call ends without an answer.
type unansweredError struct {
	outcome error
	text    string
	ended   error
}

func (e *unansweredError) Error() string { return e.outcome.Error() + ": " + e.text }

func (e *unansweredError) Unwrap() []error {
	if e.ended == nil {
		return []error{e.outcome}
	}
	return []error{e.outcome, e.ended}
}
