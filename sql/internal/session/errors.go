package session

import (
	"context"
	"errors"
	"time"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// MySQL's numbers for errors that package mysql has no name for.
const (
	erStorageEngine = 1030
	erDuringCommit  = 1180
)

// translate gives the cluster's errors their MySQL numbers. Clients run a transaction
// again after 1213, so that is only for one that is certain to have written nothing.
func translate(err error) error {
	switch {
	case errors.Is(err, router.ErrUnknownOutcome):
		return mysql.NewSQLError(erDuringCommit, "40003", "The statement may or may not have taken effect: %v", err)
	case errors.Is(err, router.ErrDeadlock):
		return sqlerr.Deadlock.New()
	case errors.Is(err, router.ErrLocked):
		return sqlerr.LockWaitTimeout.New()
	case errors.Is(err, router.ErrLockLost):
		return mysql.NewSQLError(erStorageEngine, mysql.SSUnknownSQLState, "The statement had no effect, and the connection's locks and transaction have ended: %v", err)
	case errors.Is(err, router.ErrConflict), errors.Is(err, router.ErrTooOld):
		return mysql.NewSQLError(mysql.ERLockDeadlock, mysql.SSLockDeadlock, "Serialization failure; try restarting transaction: %v", err)
	case errors.Is(err, router.ErrTooLarge):
		return mysql.NewSQLError(mysql.ERTooBigRowSize, mysql.SSClientError, "%v", err)
	case errors.Is(err, router.ErrDiskFull):
		return mysql.NewSQLError(mysql.ERDiskFull, mysql.SSUnknownSQLState, "%v", err)
	case errors.Is(err, router.ErrUnavailable), errors.Is(err, router.ErrClosed), errors.Is(err, router.ErrRefused):
		return mysql.NewSQLError(erStorageEngine, mysql.SSUnknownSQLState, "The statement had no effect, and if it was a commit the transaction is rolled back: %v", err)
	}
	return err
}

// interruption is translate, but gives the reason that a statement was stopped, if it was.
func interruption(ctx context.Context, err error) error {
	if deadline, limited := ctx.Deadline(); err != nil && limited && !time.Now().Before(deadline) {
		<-ctx.Done() // The router may have seen the deadline pass before the context's timer has.
	}
	if err == nil || ctx.Err() == nil || errors.Is(err, router.ErrUnknownOutcome) {
		return translate(err)
	}
	return context.Cause(ctx)
}
