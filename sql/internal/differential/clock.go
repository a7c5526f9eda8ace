package differential

import (
	"fmt"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
)

// moment is when every compared statement begins, on both servers. An answer can depend on the
// date without naming it, since a TIME that is taken as a date counts from the start of today.
var moment = time.Date(2025, time.June, 18, 14, 25, 36, 0, time.UTC)

// StopMySQLClock has the statements of a MySQL session begin when those under WithClockStopped do.
var StopMySQLClock = fmt.Sprint("SET timestamp = ", moment.Unix())

// WithClockStopped runs tests while all statements of this process's frontends begin at one moment.
func WithClockStopped(run func() (exitCode int)) (exitCode int) {
	_ = sql.RunWithNowFunc(func() time.Time { return moment }, func() error { // It returns only this function's error.
		exitCode = run()
		return nil
	})
	return exitCode
}
