package placement

import (
	"slices"
	"time"
)

// A node must lag by slowRatio times what its peers do to become slow, and by
// stillSlowRatio to stay so. The gap keeps noise from moving leaders to and fro.
const (
	slowRatio      = 4
	stillSlowRatio = 2
)

// Pace is how a live node keeps up.
type Pace struct {
	// Lag is how long its machine keeps it waiting.
	Lag time.Duration
	// Slow is set if it has been found slow before, and is still on probation.
	Slow bool
}

// Outliers reports which of the live nodes are now much slower than the median of the
// others, and lag noticeably. Only a minority of the cluster's nodes is ever slow, so that
// when slowness follows the load, it cannot chase the leaders from node to node.
func Outliers(live []Pace, nodes int, noticeable time.Duration) []bool {
	lags := make([]time.Duration, len(live))
	slow := 0
	for i, p := range live {
		lags[i] = p.Lag
		if p.Slow {
			slow++
		}
	}
	slices.Sort(lags)
	outliers := make([]bool, len(live))
	if len(live) < 2 {
		return outliers
	}
	// An outlier is among the slowest, so for each this is the upper median of the others.
	typical := lags[(len(lags)-1)/2]
	for i, p := range live {
		switch {
		case p.Lag < noticeable:
		case p.Slow:
			outliers[i] = p.Lag > stillSlowRatio*typical
		case p.Lag > slowRatio*typical && 2*(slow+1) < nodes:
			outliers[i] = true
			slow++
		}
	}
	return outliers
}
