package multiraft

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
)

// levelTrace is below debugging: with thousands of groups, raft has much to say.
const levelTrace = slog.LevelDebug - 4

// raftLogger implements raft.Logger.
type raftLogger struct {
	log   *slog.Logger
	group GroupID
}

func (l raftLogger) logf(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, fmt.Sprintf(format, args...), "group", l.group)
	}
}

func (raftLogger) Debug(...any)                  {}
func (raftLogger) Debugf(string, ...any)         {}
func (l raftLogger) Info(v ...any)               { l.Infof("%s", fmt.Sprint(v...)) }
func (l raftLogger) Infof(f string, v ...any)    { l.logf(levelTrace, f, v) }
func (l raftLogger) Warning(v ...any)            { l.Info(v...) }
func (l raftLogger) Warningf(f string, v ...any) { l.Infof(f, v...) }
func (l raftLogger) Error(v ...any)              { l.Errorf("%s", fmt.Sprint(v...)) }
func (l raftLogger) Errorf(f string, v ...any)   { l.logf(slog.LevelError, f, v) }
func (l raftLogger) Fatal(v ...any)              { l.Panic(v...) }
func (l raftLogger) Fatalf(f string, v ...any)   { l.Panicf(f, v...) }
func (l raftLogger) Panic(v ...any)              { l.Panicf("%s", fmt.Sprint(v...)) }

func (l raftLogger) Panicf(f string, v ...any) {
	panic(inconsistency{fmt.Errorf("%w, in group %d: %s", ErrInconsistent, l.group, fmt.Sprintf(f, v...))})
}

// ErrInconsistent stops a host whose log contradicts another replica's, which can only
// be if one of the two has lost what it had synced.
var ErrInconsistent = errors.New("the Raft log contradicts another node's")

// inconsistency is what raft panics with, through raftLogger.
type inconsistency struct{ error }

// asInconsistency returns the error of a panic of raft's, and lets any other go on.
func asInconsistency(cause any) error {
	broken, ok := cause.(inconsistency)
	if !ok {
		panic(cause)
	}
	return broken.error
}
