package kv

import (
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base/wire"
)

// MaxTTL is the longest time to live: ten years.
const MaxTTL = 3650 * 24 * time.Hour

// WallTime is a reading of a clock, in milliseconds since the Unix epoch. As the deadline of
// a key, zero is never.
type WallTime uint64

// Add returns the time that is d later, rounded up. d must not be negative.
func (t WallTime) Add(d time.Duration) WallTime {
	return t + WallTime((d+time.Millisecond-1)/time.Millisecond)
}

// Until returns how long it is from t to a deadline: at least zero, and at most MaxTTL.
func (t WallTime) Until(deadline WallTime) time.Duration {
	if deadline <= t {
		return 0
	}
	return time.Duration(min(deadline-t, WallTime(MaxTTL.Milliseconds()))) * time.Millisecond
}

// Now is the time by the clocks of a range's members. A majority of them says that it is
// Earliest or later, and a majority that it is Latest or earlier.
type Now struct{ Earliest, Latest WallTime }

// KeyDeadline is when a key is to expire.
type KeyDeadline struct {
	Key      []byte
	Deadline WallTime
}

// Expiry says when a written key expires. It is zero for never, and otherwise a deadline or a
// time to live. A leader turns the latter into a deadline before it logs the write.
type Expiry uint64

// relative marks an Expiry whose other bits are a time to live, in milliseconds.
const relative Expiry = 1 << 63

// ExpireAt returns the Expiry of a deadline.
func ExpireAt(deadline WallTime) Expiry { return Expiry(deadline) &^ relative }

// ExpireAfter returns the Expiry of a time to live, or says what is wrong with that.
func ExpireAfter(ttl time.Duration) (Expiry, error) {
	if ttl <= 0 || ttl > MaxTTL {
		return 0, fmt.Errorf("%w: a TTL must be above zero and at most 10 years, and %v is not", ErrInvalid, ttl)
	}
	return relative | Expiry(WallTime(0).Add(ttl)), nil
}

// IsTTL reports whether e has yet to become a deadline.
func (e Expiry) IsTTL() bool { return e&relative != 0 }

// From turns a time to live into a deadline.
func (e Expiry) From(now WallTime) Expiry {
	if !e.IsTTL() {
		return e
	}
	return ExpireAt(now + WallTime(e&^relative))
}

// Deadline returns the deadline of a write that has been logged.
func (e Expiry) Deadline() WallTime { return WallTime(e) }

// check refuses a time to live that ExpireAfter does not return.
func (e Expiry) check() error {
	if ttl := uint64(e &^ relative); e.IsTTL() && (ttl == 0 || ttl > uint64(MaxTTL.Milliseconds())) {
		return fmt.Errorf("%w: a TTL must be above zero and at most 10 years, and %d ms is not", ErrInvalid, ttl)
	}
	return nil
}

// expiryFlag is set in the encoded kind of a write, and in the encoded operation of a
// mutation, if an Expiry follows. That takes eight bytes, so a leader can fill in a deadline
// without changing the size of the request.
const expiryFlag = 0x40

func (e Expiry) flag() uint8 {
	if e == 0 {
		return 0
	}
	return expiryFlag
}

func (e Expiry) append(b []byte) []byte {
	if e == 0 {
		return b
	}
	return wire.AppendFixed(b, e)
}

// readExpiry decodes the Expiry that a byte announces, if it does.
func readExpiry(r *wire.Reader, flagged uint8) Expiry {
	if flagged&expiryFlag == 0 {
		return 0
	}
	return Expiry(r.Fixed())
}
