package admin

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// longLock is how long a transaction may hold a lock that others want, before that is a problem.
const longLock = 5 * time.Second

// clientProblems has what the cluster's users are doing to it.
func clientProblems(s *Status) (problems []Problem) {
	for _, lock := range s.Locks {
		if lock.Waiting > 0 && lock.Held >= longLock {
			problems = append(problems, lockWait(lock))
		}
	}
	// Until then the versions would have been kept anyway.
	for _, reader := range s.Readers {
		switch {
		case reader.Idle <= s.Settings.History:
		case reader.Hold != "":
			problems = append(problems, idleHold(reader))
		default:
			problems = append(problems, idleReader(s, reader))
		}
	}
	// A range with this much load would split, but no split divides one key.
	for _, hot := range s.HotKeys {
		if hot.Rate >= float64(s.Settings.SplitLoad) {
			problems = append(problems, hotKey(s.RangeOf(hot.Key), hot))
		}
	}
	return problems
}

func lockWait(lock api.Lock) Problem {
	return Problem{
		Kind: KindLockWait, Severity: Warning, Ranges: []kv.RangeID{lock.Range}, RangeCount: 1,
		Text: fmt.Sprintf("A transaction of %s has held key %s for %s, and keeps %s waiting.",
			lock.Holder.Name, kv.Quote(lock.Key), Duration(lock.Held), counted(lock.Waiting, "call")),
		Advice: "Have that program commit or roll back, or stop it.",
	}
}

func idleReader(s *Status, reader api.Reader) Problem {
	return Problem{
		Kind: KindIdleReader, Severity: Warning,
		Text: fmt.Sprintf("A transaction or snapshot of %s has been open for %s and idle for %s, and keeps garbage from being collected.",
			reader.Client.Name, Duration(reader.Age), Duration(reader.Idle)),
		Advice: fmt.Sprintf("Have that program end it, or stop the program. It expires once it has been idle for %s, the reader-timeout setting.",
			Duration(s.Settings.ReaderTimeout)),
	}
}

// idleHold is only a notice, since a hold is there to outlast its watcher.
func idleHold(reader api.Reader) Problem {
	return Problem{
		Kind: KindIdleHold, Severity: Notice,
		Text:   fmt.Sprintf("The %s has had no watcher for %s, and keeps garbage from being collected.", reader.Owner(), Duration(reader.Idle)),
		Advice: "Start its watcher again or, if it is no longer needed, end it with shardd holds release.",
	}
}

func hotKey(r RangeStatus, hot api.HotKey) Problem {
	return Problem{
		Kind: KindHotKey, Severity: Notice, Ranges: []kv.RangeID{r.ID}, RangeCount: 1,
		Text: fmt.Sprintf("Key %s is hot: it takes about %s requests a second, which one node must serve.",
			kv.Quote(hot.Key), humanize.Comma(int64(hot.Rate))),
		Advice: "No split can divide one key. If that node is too busy, cache the key or spread it over several.",
	}
}
