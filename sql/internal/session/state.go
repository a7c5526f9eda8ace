package session

import (
	"errors"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/txn"
)

// State is what plans and expressions see of a connection: its variables, its warnings,
// and the transaction of the statement that is running.
type State struct {
	*sql.BaseSession
	account     catalog.AccountName
	diagnostics diagnostics

	// These are of the statement that is running.
	txn     *txn.Txn
	repeats repeats
	undo    []func() // of its changes to variables
	strict  bool
	fit     scalar.Fit
}

// repeats is whether a statement may yet be run again.
type repeats int

const (
	never repeats = iota
	// onConflict is for one that writes.
	onConflict
	// unlessOnSnapshot is for one that only reads.
	unlessOnSnapshot
)

// Account returns the account that the client logged in to.
func (s *State) Account() catalog.AccountName { return s.account }

// Txn returns the running statement's transaction.
func (s *State) Txn() *txn.Txn { return s.txn }

// attempt runs a statement in a transaction, after undoing what its last attempt did to variables.
func (s *State) attempt(t *txn.Txn, r repeats, exec func() error) error {
	for ; len(s.undo) > 0; s.undo = s.undo[:len(s.undo)-1] {
		s.undo[len(s.undo)-1]()
	}
	if info := s.GetLastQueryInfo(); r != never { // for ROW_COUNT(), FOUND_ROWS() and LAST_INSERT_ID()
		count, found, id := info.RowCount.Load(), info.FoundRows.Load(), info.LastInsertId.Load()
		s.undo = append(s.undo, func() {
			info.RowCount.Store(count)
			info.FoundRows.Store(found)
			info.LastInsertId.Store(id)
		})
	}
	s.txn, s.repeats = t, r
	defer func() { s.txn, s.repeats = nil, never }()
	return exec()
}

// fitArguments calls exec, which binds a statement. If the statement's arguments do not fit the types
// of its parameters, it calls exec again.
func (s *State) fitArguments(exec func() error) error {
	s.fit = scalar.Fit{}
	if err := exec(); !errors.Is(err, scalar.ErrPrepareAgain) {
		return err
	}
	s.fit = scalar.Fit{OwnTypes: true}
	return exec()
}

var errLong = errors.New("the result is too long to hold")

// MayStream is for an exec whose result has grown long. It reports whether that may go
// to the client now. If it fails, exec should too: it will then be run on a snapshot,
// which cannot conflict.
func (s *State) MayStream() (bool, error) {
	if s.repeats == unlessOnSnapshot {
		return false, s.txn.Fail(errLong)
	}
	return s.repeats == never, nil
}

// SetUserVariable lets a statement that is run again start from the same variables.
func (s *State) SetUserVariable(ctx *sql.Context, name string, value any, t sql.Type) error {
	if oldType, old, err := s.GetUserVariable(ctx, name); err == nil && s.repeats != never {
		s.undo = append(s.undo, func() { _ = s.BaseSession.SetUserVariable(ctx, name, old, oldType) })
	}
	return s.BaseSession.SetUserVariable(ctx, name, value, t)
}

// Autocommit reports whether a statement outside a transaction commits by itself.
func (s *State) Autocommit() bool { return settings.On(s, sql.AutoCommitSessionVar) }

// StrictWrite reports whether the statement that is running writes, and must fail rather than adjust a value.
func (s *State) StrictWrite() bool { return s.strict }

// ArgumentFit returns how the arguments of the statement that is running fit its parameters.
func (s *State) ArgumentFit() *scalar.Fit { return &s.fit }

// GetCharacterSetResults keeps the engine from encoding text, which is done as it is sent.
func (s *State) GetCharacterSetResults() sql.CharacterSetID { return sql.CharacterSet_utf8mb4 }
