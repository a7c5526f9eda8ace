package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/shardd/shardd/internal/base/kv"
)

// Severity says how grave a Problem is.
type Severity string

// The severities.
const (
	Critical Severity = "critical" // some calls fail
	Warning  Severity = "warning"  // the cluster serves, but needs its operator
	Notice   Severity = "notice"   // worth knowing, but nothing is wrong
)

var gravestFirst = []Severity{Critical, Warning, Notice}

// ProblemKind names a rule. Scripts depend on these names.
type ProblemKind string

// The kinds of problem.
const (
	KindNoQuorum        = ProblemKind(NoQuorum)
	KindLeaderless      = ProblemKind(Leaderless)
	KindUnderReplicated = ProblemKind(UnderReplicated)

	KindWritesRefused   ProblemKind = "writes-refused"
	KindNodeDown        ProblemKind = "node-down"
	KindNodeDead        ProblemKind = "node-dead"
	KindPartition       ProblemKind = "partition"
	KindDiskFull        ProblemKind = "disk-full"
	KindDiskLow         ProblemKind = "disk-low"
	KindDamagedFile     ProblemKind = "damaged-file"
	KindQuarantined     ProblemKind = "quarantined"
	KindSlowNode        ProblemKind = "slow-node"
	KindClientLimit     ProblemKind = "client-limit"
	KindCertificate     ProblemKind = "certificate"
	KindDecommissioning ProblemKind = "decommissioning"
	KindMixedVersions   ProblemKind = "mixed-versions"
	KindHotKey          ProblemKind = "hot-key"
	KindIdleReader      ProblemKind = "idle-reader"
	KindIdleHold        ProblemKind = "idle-hold"
	KindLockWait        ProblemKind = "lock-wait"
)

// Problem is one thing that is wrong with a cluster, with its cause and its remedy.
type Problem struct {
	Kind     ProblemKind `json:"kind"`
	Severity Severity    `json:"severity"`
	// Text and Advice are whole sentences. Keys in them are quoted.
	Text   string `json:"text"`
	Advice string `json:"advice"`
	// Nodes has the nodes at fault, and Ranges the first few of the RangeCount that are affected.
	Nodes      []kv.NodeID  `json:"nodes,omitempty"`
	Ranges     []kv.RangeID `json:"ranges,omitempty"`
	RangeCount int          `json:"range_count,omitempty"`
}

// maxExamples is how many ranges a problem names.
const maxExamples = 8

func (p *Problem) addRange(id kv.RangeID) {
	p.RangeCount++
	if len(p.Ranges) < maxExamples {
		p.Ranges = append(p.Ranges, id)
	}
}

// mayPass reports whether the problem is one that elections, moves and restarts cause for a moment.
func (p Problem) mayPass() bool {
	return p.Severity != Notice && slices.Contains([]ProblemKind{KindNoQuorum, KindLeaderless, KindUnderReplicated, KindPartition}, p.Kind)
}

// findProblems lists causes before their effects, within each severity.
func findProblems(s *Status) []Problem {
	problems := slices.Concat(nodeProblems(s), rangeProblems(s), clientProblems(s))
	slices.SortStableFunc(problems, func(a, b Problem) int {
		return cmp.Compare(slices.Index(gravestFirst, a.Severity), slices.Index(gravestFirst, b.Severity))
	})
	return problems
}

// maxAlike is how many problems of one kind Abridge keeps.
const maxAlike = 2

// Abridge keeps a list of problems short enough for one screen, however many nodes have them.
func Abridge(problems []Problem) (abridged []Problem) {
	total, seen := map[ProblemKind]int{}, map[ProblemKind]int{}
	for _, p := range problems {
		total[p.Kind]++
	}
	for _, p := range problems {
		seen[p.Kind]++
		if more := total[p.Kind] - maxAlike; seen[p.Kind] == maxAlike && more > 0 {
			p.Text += fmt.Sprintf(" There %s %d more like this.", english.PluralWord(more, "is", "are"), more)
		}
		if seen[p.Kind] <= maxAlike {
			abridged = append(abridged, p)
		}
	}
	return abridged
}

// NodeNames renders "node 1", or "nodes 1, 2 and 3".
func NodeNames(nodes []kv.NodeID) string {
	return english.PluralWord(len(nodes), "node", "") + " " + english.WordSeries(numerals(nodes), "and")
}

// RangeName renders "range 2", or "the system range".
func RangeName(id kv.RangeID) string {
	if id == kv.SystemRange {
		return "the system range"
	}
	return fmt.Sprint("range ", id)
}

// Capital starts a sentence with one of those names.
func Capital(s string) string { return strings.ToUpper(s[:1]) + s[1:] }

// Duration renders a time to the second, as in "2m30s" or "1h".
func Duration(d time.Duration) string {
	text := d.Round(time.Second).String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

func numerals(nodes []kv.NodeID) []string {
	words := make([]string, len(nodes))
	for i, n := range nodes {
		words[i] = fmt.Sprint(n)
	}
	return words
}

// nodesAre renders "node 1 is", or "nodes 1 and 2 are".
func nodesAre(nodes []kv.NodeID) string {
	return NodeNames(nodes) + " " + english.PluralWord(len(nodes), "is", "are")
}

func counted(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
