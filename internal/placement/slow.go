package placement

import (
	"slices"
	"time"
)

// A node becomes slow when it lags slowRatio times as much as its peers, and stays slow while it
// lags stillSlowRatio times as much. This hysteresis keeps noise from moving leaders back and
// forth.
const (
	slowRatio      = 4
	stillSlowRatio = 2
)

// Pace is the measured slowness of a live node.
type Pace struct {
	// Lag is the node's delay from pauses of its process and syncs of its log.
	Lag time.Duration
	// Slow is set if it has been found slow before, and is still on probation.
	Slow bool
}

// Outliers reports which live nodes lag much more than the median of the others, and by at least
// noticeable. Only a minority of the cluster's nodes is ever marked slow. Otherwise, when load
// itself causes the lag, leaders would be moved from node to node without end.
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
