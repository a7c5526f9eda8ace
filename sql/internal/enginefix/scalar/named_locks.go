package scalar

import (
	"time"
	"unicode/utf8"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// namedLocks is the functions of locks that have a name, and that all frontends share.
var namedLocks = map[string]builder{
	"GET_LOCK":          onLock(value.IntType, getLock),
	"RELEASE_LOCK":      onLock(value.IntType, releaseLock),
	"IS_FREE_LOCK":      onLock(value.IntType, isFreeLock),
	"IS_USED_LOCK":      onLock(value.UintType, isUsedLock),
	"RELEASE_ALL_LOCKS": onLock(value.UintType, releaseAllLocks),
}

const maxLockName = 64

// lockCall is one call of such a function.
type lockCall struct {
	*value.Env
	locks *txn.Locks
	name  string
	args  []value.Value
}

// onLock binds a function whose first argument, if it has any, is the name of a lock.
func onLock(result value.Type, f func(lockCall) (value.Value, error)) builder {
	return func(*binder) binding {
		return volatile(nullable(result, func(e *value.Env, args []value.Value) value.Value {
			t := e.Context().Session.(interface{ Txn() *txn.Txn }).Txn()
			call := lockCall{Env: e, locks: t.Locks, args: args}
			if len(args) > 0 {
				if args[0].IsNull() {
					return e.Fail(sqlerr.WrongLockName.New("NULL"))
				}
				call.name = args[0].String()
				if call.name == "" || !utf8.ValidString(call.name) {
					return e.Fail(sqlerr.WrongLockName.New(""))
				}
				if utf8.RuneCountInString(call.name) > maxLockName {
					return e.Fail(sqlerr.LongLockName.New(call.name, maxLockName))
				}
			}
			if err := t.BeforeEffect(e.Context()); err != nil {
				return e.Fail(err)
			}
			v, err := f(call)
			if err != nil {
				return e.Fail(t.Fail(err))
			}
			return v
		}))
	}
}

func getLock(c lockCall) (value.Value, error) {
	const longest = 1e9 // seconds, which a Duration can hold
	seconds := 0.0
	if !c.args[1].IsNull() {
		seconds = c.Float(c.args[1])
	}
	if seconds < 0 {
		seconds = longest
	}
	got, err := c.locks.Get(c.Context(), c.name, time.Duration(min(seconds, longest)*float64(time.Second)))
	return value.Bool(got), err
}

// releaseLock gives 0 for another's lock, and NULL for nobody's.
func releaseLock(c lockCall) (value.Value, error) {
	released, err := c.locks.Release(c.Context(), c.name)
	if released || err != nil {
		return value.Int(1), err
	}
	_, held, err := c.locks.Holder(c.Context(), c.name)
	if !held {
		return value.Null, err
	}
	return value.Int(0), nil
}

func isFreeLock(c lockCall) (value.Value, error) {
	_, held, err := c.locks.Holder(c.Context(), c.name)
	return value.Bool(!held), err
}

func isUsedLock(c lockCall) (value.Value, error) {
	connection, held, err := c.locks.Holder(c.Context(), c.name)
	if !held {
		return value.Null, err
	}
	return value.Int(int64(connection)), nil
}

func releaseAllLocks(c lockCall) (value.Value, error) {
	return value.Int(int64(c.locks.ReleaseAll())), nil
}
