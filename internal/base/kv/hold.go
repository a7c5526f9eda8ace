package kv

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Limits on holds. Clients and nodes both check them.
const (
	MaxHoldName = 128
	MinHoldAge  = time.Second
	MaxHoldAge  = 30 * 24 * time.Hour
)

// Hold is a named protected timestamp, which outlasts the watcher that has set it.
type Hold struct {
	Name string
	// Cursor is where a watcher resumes, and TS protects the changes after it.
	Cursor string
	TS     OracleTS
	MaxAge time.Duration
	// MovedAt is when the hold was last set, in Unix nanoseconds by the clock of the system
	// range's leader. A wrong clock can end a hold early, which causes ErrTooOld and never a gap.
	MovedAt int64
}

// Age returns the time since the hold was last set.
func (h *Hold) Age(now time.Time) time.Duration { return max(0, now.Sub(time.Unix(0, h.MovedAt))) }

// Expired reports whether the hold has stopped protecting anything.
func (h *Hold) Expired(now time.Time) bool { return h.Age(now) > h.MaxAge }

// Check refuses a hold whose name or maximum age breaks a limit.
func (h *Hold) Check() error {
	if err := CheckHoldName(h.Name); err != nil {
		return err
	}
	if h.MaxAge < MinHoldAge || h.MaxAge > MaxHoldAge {
		return fmt.Errorf("%w: a hold's maximum age cannot be %v; choose from 1 second to 30 days", ErrInvalid, h.MaxAge)
	}
	return nil
}

// CheckHoldName refuses a name that could not be printed as it is.
func CheckHoldName(name string) error {
	unfit := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	if name == "" || len(name) > MaxHoldName || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit) {
		return fmt.Errorf("%w: a hold cannot be named %s; use 1 to %d bytes of printable text without spaces",
			ErrInvalid, Quote([]byte(name)), MaxHoldName)
	}
	return nil
}
