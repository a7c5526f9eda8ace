package commit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

// prewrites is the first phase of one try at a commit. It talks to all ranges at once.
type prewrites struct {
	client   *client.Client
	resolver *Resolver
	txn      *Txn
	locks    *kv.UnresolvedTxn
	// asyncKeys is all the written keys if the commit is to be async, and otherwise nil.
	asyncKeys kv.Spans

	mu sync.Mutex
	// maybeLocked covers the keys of every attempt that may have taken effect.
	maybeLocked []kv.Span
	// repeating is set once an attempt has been in doubt. A split may have given its keys to any later write.
	repeating bool
	answers   prewriteAnswers
}

// prewriteAnswers sums up what one call of send has learned of an async commit.
type prewriteAnswers struct {
	// locked is some key that has its lock.
	locked []byte
	// commitTS is the highest timestamp of the async locks.
	commitTS kv.Timestamp
	// demoted is set if some lock is an ordinary one.
	demoted bool
	// refusal is why some key has no lock, and never will. Doubt is why some key may or may not.
	refusal, doubt error
}

// send locks the written keys, with patience as each range's timeout. Whether or not it succeeds, it
// leaves in locks.Spans all the keys that may have been locked. It returns ErrUnknownOutcome only
// if an async commit may have been made.
func (p *prewrites) send(ctx context.Context, patience time.Duration) error {
	p.answers = prewriteAnswers{}
	err := p.client.FanOut(ctx, p.txn.sortedMutations().Seek, func(part kv.Span) ([]byte, error) {
		ctx, cancel := p.client.Tasks.WithTimeout(ctx, patience)
		defer cancel()
		return p.sendPart(ctx, part)
	})
	p.locks.Spans = kv.Union(p.maybeLocked)
	if p.locks.Spans.Size() > client.RequestBytes {
		p.locks.Spans = kv.Spans{p.locks.Spans.Hull()}
	}
	switch {
	case err == nil || p.asyncKeys == nil:
		return err
	case p.answers.refusal != nil:
		return p.answers.refusal
	case p.answers.doubt == nil && !p.repeating: // a range could not be found, so nothing has been sent
		return err
	case p.answers.demoted:
		return notDone(cmp.Or(p.answers.doubt, err))
	default:
		return unknownOutcome(cmp.Or(p.answers.doubt, err))
	}
}

// sendPart is a client.PartFunc.
func (p *prewrites) sendPart(ctx context.Context, part kv.Span) (end []byte, err error) {
	sent := kv.Point(part.Start) // grows to cover the keys of every attempt
	w := p.newWrite(part.Start)
	response, err := p.client.Write(ctx, &w, func(span kv.Span) {
		step := kv.TxnStep{ReadTS: p.txn.ReadTS, StartTS: p.locks.StartTS, Primary: p.locks.Primary, ResolvedRecords: p.resolver.resolved.take(span)}
		step.Mutations, end = p.txn.sortedMutations().Within(part.Intersect(span), func(m kv.Mutation) int { return m.Size() })
		if part.Contains(step.Primary) {
			step.Spans = p.asyncKeys
		}
		if last := step.Mutations[len(step.Mutations)-1].Key; bytes.Compare(last, sent.End) >= 0 {
			sent.End = kv.After(last)
		}
		w.Value = step.Encode()
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || response.Code == api.OK || w.Retry {
		p.maybeLocked = append(p.maybeLocked, sent)
	}
	inDoubt := w.Retry || errors.Is(err, kv.ErrUnknownOutcome)
	p.repeating = p.repeating || inDoubt
	if err != nil && inDoubt {
		p.answers.doubt = err
		return nil, err
	}
	if err := p.refusalIn(response, err); err != nil {
		p.answers.refusal = cmp.Or(p.answers.refusal, err)
		return nil, err
	}
	return end, p.answers.addLocks(part.Start, response)
}

func (p *prewrites) newWrite(key []byte) kv.Write {
	w := kv.Write{Kind: kv.Prewrite, ID: p.locks.Txn, Priority: p.txn.Claim.priority, Key: key}
	if p.asyncKeys != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		w.Kind, w.Retry = kv.AsyncPrewrite, p.repeating
	}
	return w
}

func (p *prewrites) refusalIn(response api.Response, err error) error {
	if response.Code == api.Blocked && p.txn.Reads.Contains(response.Body) && p.txn.Claim.priority == 0 {
		// Another is writing a key that was read, so waiting would almost surely end in a conflict.
		return conflictAt(response.Body)
	}
	return stepError(response, err)
}

// addLocks takes in the answer to a prewrite that has locked its keys, from first on.
func (a *prewriteAnswers) addLocks(first []byte, response api.Response) error {
	a.locked = first
	if len(response.Body) == 0 {
		a.demoted = true
		return nil
	}
	ts, err := readCommitTS(response)
	a.commitTS = a.commitTS.Max(ts)
	a.doubt = cmp.Or(a.doubt, err)
	return err
}
