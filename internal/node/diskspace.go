package node

import (
	"time"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/store"
)

const (
	spacePoll = time.Second
	// lowSpacePoll replaces it once the free space is under four times the reserve.
	lowSpacePoll = 100 * time.Millisecond
)

// watchDiskSpace measures the disk once, and then starts a task that keeps the loop up to date.
func watchDiskSpace(tasks *sched.Group, measure func() (store.Space, error), loop *replica.Loop) error {
	if measure == nil {
		return nil
	}
	space, err := measure()
	if err != nil {
		return err
	}
	loop.SetDiskSpace(space)
	tasks.Go(func() {
		for sched.Sleep(tasks.Context(), tasks, pollInterval(space)) {
			space, err = measure()
			if tasks.CancelOn(err) {
				return
			}
			loop.SetDiskSpace(space)
		}
	})
	return nil
}

func pollInterval(space store.Space) time.Duration {
	if space.Free < 4*space.Reserve {
		return lowSpacePoll
	}
	return spacePoll
}
