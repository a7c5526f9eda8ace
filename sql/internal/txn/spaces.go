package txn

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// A space that is too large for one transaction to fill or erase has a record.
//
//  1. A job leases the space, and fills it in batches, each of which renews the lease.
//  2. The statement that puts the space in the catalog removes the record.
//  3. Or else the space is marked for GC: by the statement that drops it, by its job on
//     failing, or by any frontend once the lease has run out.
//  4. Any frontend erases a marked space, and then its record.
//
// Revoking a lease changes the catalog's version, so steps 2 and 3 cannot both commit.
// The clock decides only when a job is given up for dead.
type record struct {
	catalog.Space
	// Until is zero once the space is marked for GC.
	Until time.Time `json:",omitzero"`
}

const (
	leaseTime    = 5 * time.Minute
	collectEvery = time.Minute
)

var errRevoked = errors.New("the schema change stalled for so long that it was given up; run it again")

func (r record) writeIn(t *Txn) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return t.Write(r.Key(), text)
}

// leaseEnd returns when a space's lease ends, or zero if it has none.
func leaseEnd(ctx context.Context, t *Txn, space catalog.Space) (time.Time, error) {
	var r record
	values, err := t.Now(0).Get(ctx, space.Key())
	if err == nil && values[0] != nil {
		err = json.Unmarshal(values[0], &r)
	}
	return r.Until, err
}

// Job is the work that a change of schema does outside its own transaction.
type Job struct {
	store  *Store
	client Client
	spaces []catalog.Space
}

// NewJob returns a job that the caller must end.
func (s *Store) NewJob(c Client) *Job { return &Job{store: s, client: c} }

// Holds reports whether there is a job, and it has leased a space.
func (j *Job) Holds(space catalog.Space) bool { return j != nil && slices.Contains(j.spaces, space) }

// Batch runs f in a transaction of its own, which takes or renews the lease on the
// space that f returns.
func (j *Job) Batch(ctx context.Context, f func(*Txn) (catalog.Space, error)) error {
	var space catalog.Space
	err := j.store.Update(ctx, Options{Client: j.client, ofJob: true}, func(t *Txn) (err error) {
		if space, err = f(t); err != nil {
			return err
		}
		if j.Holds(space) {
			if until, err := leaseEnd(ctx, t, space); err != nil || until.IsZero() {
				return errors.Join(err, errRevoked)
			}
		}
		return record{space, time.Now().Add(leaseTime)}.writeIn(t)
	})
	if err == nil && !j.Holds(space) {
		j.spaces = append(j.spaces, space)
	}
	return err
}

// End marks for GC the job's spaces that were not kept. Should it fail, their leases run out.
func (j *Job) End(ctx context.Context) {
	for _, space := range j.spaces {
		if err := j.store.revoke(context.WithoutCancel(ctx), j.client, space, func(time.Time) bool { return true }); err != nil {
			slog.Warn("cannot yet clear up after a schema change", "cause", err)
		}
	}
}

// revoke marks a space for GC if it has a lease whose end is due.
func (s *Store) revoke(ctx context.Context, client Client, space catalog.Space, due func(time.Time) bool) error {
	return s.Update(ctx, Options{Client: client, ofJob: true}, func(t *Txn) error {
		if until, err := leaseEnd(ctx, t, space); err != nil || until.IsZero() || !due(until) {
			return err
		}
		c, err := t.Catalog(ctx)
		if err != nil {
			return err
		}
		if table := c.TableByID(space.Table); table != nil {
			table = table.Clone()
			table.Indexes = slices.DeleteFunc(table.Indexes, func(x catalog.Index) bool { return x.ID == space.Index })
			err = t.Editor.DefineTable(ctx, table)
		} else {
			err = t.Editor.Define(ctx, catalog.Name{}, catalog.Entry{}) // only for the new version
		}
		return errors.Join(err, t.Editor.MarkForGC(space))
	})
}

func (s *Store) wakeCollector() {
	select {
	case s.garbage <- struct{}{}:
	default:
	}
}

// CollectGarbage erases marked spaces, whichever frontend left them, until ctx ends. It runs on
// a goroutine of its own, which statements reach only by waking it.
func (s *Store) CollectGarbage(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.CollectGarbageOnce(ctx, time.Now()); err != nil && ctx.Err() == nil {
			slog.Warn("cannot yet erase dropped tables and indexes", "cause", err)
		}
		select {
		case <-ctx.Done():
		case <-s.garbage:
		case <-time.After(collectEvery):
		}
	}
}

// CollectGarbageOnce erases marked spaces, and marks those whose leases ended before now.
func (s *Store) CollectGarbageOnce(ctx context.Context, now time.Time) error {
	var marked []catalog.Space
	for pair, err := range s.db.Scan(ctx, catalog.SpacesPrefix, router.PrefixEnd(catalog.SpacesPrefix)) {
		var r record
		if err == nil {
			err = json.Unmarshal(pair.Value, &r)
		}
		if err == nil && r.Until.IsZero() {
			marked = append(marked, r.Space)
		} else if err == nil && now.After(r.Until) {
			err = s.revoke(ctx, Client{}, r.Space, now.After)
		}
		if err != nil {
			return err
		}
	}
	if len(marked) == 0 {
		return nil
	}
	// A plain write can show in a transaction that began before it, though not in one
	// older than a snapshot. Those that still see a dropped table must see its rows.
	snapshot, err := s.db.Snapshot(ctx)
	if err != nil {
		return err
	}
	snapshot.Close()
	for _, space := range marked {
		if err := s.erase(ctx, space); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) erase(ctx context.Context, space catalog.Space) error {
	span := SpanOf(space.Prefix())
	err := s.db.DeleteRange(ctx, span.From, span.To)
	if err == nil && space.Index == 0 {
		err = errors.Join(s.db.Delete(ctx, space.Table.CounterKey()), s.db.Delete(ctx, space.Table.StatisticsKey()))
	}
	if err != nil {
		return err
	}
	return s.db.Delete(ctx, space.Key())
}
