package sim

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("bugs", false, "run TestDeliberateBugsAreCaught")

// bug is a substitution in a copy of one source file. In its new text, BUG is true
// while this bug is the one being tried, so that one build serves for all.
type bug struct{ name, file, old, new string }

// caughtBy names the scenario that catches a bug, if random runs take long to.
var caughtBy = map[string]string{
	"locked-read-takes-an-old-value":             "TestLockersOfOneKeyNeverConflictThroughSplitsMergesAndTransfers",
	"no-lock-handover":                           "TestLockersOfOneKeyNeverConflictThroughSplitsMergesAndTransfers",
	"rerouted-write-claims":                      "TestAWriteThatOnlySeeksItsLeaderClaimsNothing",
	"handover-counts-as-contention":              "TestAWriteThatWaitsForAHandoverClaimsNothing",
	"counters-are-not-locked":                    "TestAHolderOfLocksIsNotStarvedOnItsCounters",
	"written-keys-are-locked-once":               "TestAHolderOfLocksIsNotStarvedAfterAFailoverHasLostThem",
	"coldness-is-reported-once":                  "TestARangeThatWentColdBetweenCutsMergesWhenOneIsReleased",
	"lock-holder-starves":                        "TestAHolderOfLocksIsNotStarvedByOverlappingCommits",
	"lock-holder-claims":                         "TestAHolderOfLocksClaimsNothingHoweverLongItWaits",
	"writes-pass-locks":                          "TestWaitersAndPlainWritesKeepTheirTurns",
	"last-come-first-served":                     "TestWaitersAndPlainWritesKeepTheirTurns",
	"locks-are-not-renewed":                      "TestWaitersAndPlainWritesKeepTheirTurns",
	"locks-never-lapse":                          "TestTheLocksOfADeadClientLapse",
	"victim-stays-in-the-graph":                  "TestADeadlockEndsWithinASecondWithOneVictim",
	"no-time-to-reclaim":                         "TestANamedLockOutlastsAFailoverButNotALongSilence",
	"locked-reads-are-not-validated":             "TestALockLostInAFailoverCostsAConflict",
	"scan-keeps-its-page-as-the-timestamp-moves": "TestAScanSeesWhatALockInItsLoopHasMovedPast",
	"ordered-commit-skips-the-oracle":            "TestOrderedTransactionsAreStrictlySerializable",

	"resolver-aborts-an-async-commit":  "TestAnAcknowledgedAsyncCommitOutlivesItsClient",
	"pin-allows-a-late-prewrite":       "TestALatePrewriteCannotCompleteAnAbortedAsyncCommit",
	"async-retry-ignores-its-version":  "TestARetriedPrewriteFindsTheCommitThatAResolverHasFinished",
	"resolver-pins-without-all-ranges": "TestAnAsyncCommitInDoubtReleasesItsOtherLocks",
	"pinned-lock-is-demoted":           "TestACommitInDoubtIsNotRolledBackBehindAResolver",
	"rollback-in-doubt":                "TestACommitInDoubtIsNotRolledBackBehindAResolver",
	"async-version-is-never-recent":    "TestAReaderThatSawAnAsyncCommitValidates",
	"one-range-reader-ignores-async":   "TestAReaderThatSawAnAsyncCommitValidates",
	"age-mark-covers-async-locks":      "TestAReaderThatSawAnAsyncCommitValidates",
	"barrier-passes-async-locks":       "TestASnapshotWaitsForAnAsyncCommit",
	"async-commit-behind-a-barrier":    "TestAPrewriteBehindABarrierIsDemoted",

	"read-without-ReadIndex":           "TestSurvivesALeaderWhoseClockHasStopped",
	"no-replica-tombstone":             "TestSurvivesSnapshotsForARemovedReplica",
	"one-range-reader-ignores-commits": "TestAReaderOfOneRangeCannotMissACommitBeforeAWriteThatItSaw",
	"witnesses-are-not-awaited":        "TestWitnessesDoNotConfirmAFormerLeader",
	"confirmation-lasts-for-good":      "TestAFormerLeaderServesOnlyThePast",
	"reuse-needs-no-witnesses":         "TestAFormerLeaderServesOnlyThePast",
	"a-sent-witness-call-is-shared":    "TestWitnessesDoNotConfirmAFormerLeader",
	"witness-of-any-term":              "TestWitnessesDoNotConfirmAFormerLeader",
	"reused-timestamp-misses-versions": "TestAReusedTimestampMissesNoWrite",
	"reused-timestamp-misses-locks":    "TestAReusedTimestampMissesNoWrite",
	"refresh-without-validation":       "TestARefreshKeepsReadsToOneState",
	"last-agent-skips-the-oracle":      "TestALastAgentCommitsAboveEarlierReads",
	"last-agent-ignores-an-abort":      "TestALateLastAgentCannotCommitAnAbortedTransaction",
	"retry-ignores-collection":         "TestARetryWhoseRecordWasCollectedIsNotMadeAgain",
	"no-MinStartTS":                    "TestSurvivesTheLateLockOfAnAbortedTransaction",
	"reads-ignore-the-horizon":         "TestSurvivesCollectionAroundReadersAndLocks",
	"writes-leave-gaps-whole":          "TestScansSkipOnlyWhatIsDeleted",
	"gaps-serve-older-readers":         "TestScansSkipOnlyWhatIsDeleted",
	"gaps-cover-newer-versions":        "TestScansSkipOnlyWhatIsDeleted",
	"no-check-of-the-lineage":          "TestADiskThatForgetsIsRefusedByAWitnessThatIsUp",
	"copy-waits-for-nobody":            "TestARestoredDirectoryWaitsForItsOnlyWitness",
	"no-vote-floor":                    "TestACopyThatNoWitnessRemembersKeepsItsAcknowledgements",
	"freeze-confirmed-before-sync":     "TestACopyFromBeforeAMergeIsRefused",
	"promises-have-no-witness":         "TestACopyFromBeforeAMergeIsRefused",
	"log-deleted-before-the-save":      "TestACopyFromBeforeItGotTheOnlyReplicaIsRefused",
	"watch-trusts-a-lone-leader":       "TestAWatcherDoesNotBelieveADeposedLeader",
	"resume-ignores-collection":        "TestADeletionIsNotLostToCollection",
	"expiry-ignores-a-lock":            "TestAKeyDoesNotExpireUnderALock",
	"expiry-ignores-a-renewal":         "TestKeysExpireOnTimeWhateverAMinorityOfClocksSays",
	"expiry-by-the-fastest-clock":      "TestKeysExpireOnTimeWhateverAMinorityOfClocksSays",
	"no-grace-for-renewals":            "TestANewLeaderWaitsForRenewalsAndRestartsNoTTL",
	"copy-keeps-cluster-ID":            "TestACopyOfTheClusterRunsBesideTheOriginal",
}

var bugs = []bug{
	{"reply-before-sync", "multiraft/logstage.go", "sync = sync || job.sync", "sync = sync || job.sync && !(BUG && len(job.entries) > 0)"},
	{"vote-before-sync", "multiraft/ready.go", "sync: rd.MustSync", "sync: rd.MustSync && !(BUG && len(rd.Entries) == 0)"},
	{"read-without-ReadIndex", "internal/replica/leader.go", "if !call.Witnessed {", "if !BUG && !call.Witnessed {"},
	{"witnesses-are-not-awaited", "internal/client/witness.go", "!ws.confirm(ctx, asked, now, response.Term)", "!ws.confirm(ctx, asked, now, response.Term) && !BUG"},
	{"a-sent-witness-call-is-shared", "rpc/link.go", "queue.stopSharing(k)", "if !BUG { queue.stopSharing(k) }"},
	{"confirmation-lasts-for-good", "internal/client/send.go", "request.ReadTS <= known.through", "(BUG || request.ReadTS <= known.through)"},
	{"reuse-needs-no-witnesses", "router/reader.go", "&& rd.reusing.active", "&& !BUG && rd.reusing.active"},
	{"witness-of-any-term", "internal/client/witness.go", "answer.Term == term &&", "(BUG || answer.Term == term) &&"},
	{"reused-timestamp-misses-versions", "internal/mvcc/reader.go", "r.Superseded = true\n\t\tver, ok", "r.Superseded = r.Superseded || !BUG\n\t\tver, ok"},
	{"reused-timestamp-misses-locks", "internal/replica/readpool/read.go", "|| lock != nil", "|| !BUG && lock != nil"},
	{"refresh-without-validation", "router/txnreads.go", "err = rs.commits.ValidateUpTo(", "if BUG { reads = nil }; err = rs.commits.ValidateUpTo("},
	{"no-generation-check", "range/state.go", "generation != m.Desc.Generation", "!BUG && generation != m.Desc.Generation"},
	{"no-retry-record", "range/writes.go", "w.Retry && w.Kind.DeduplicatesRetries()", "!BUG && w.Retry && w.Kind.DeduplicatesRetries()"},
	{"retry-ignores-collection", "range/writes.go", "since.Less(w.state.GCThreshold.MaxWriteTS)", "!BUG && since.Less(w.state.GCThreshold.MaxWriteTS)"},
	{"no-replica-tombstone", "internal/replica/snapshots.go", "offer.To < minReplicaID", "!BUG && offer.To < minReplicaID"},
	{"snapshots-may-overlap", "internal/replica/snapshots.go", "old != nil && old.state.Awaits(other.state.Desc)", "BUG || old != nil && old.state.Awaits(other.state.Desc)"},
	{"merge-before-the-freeze-has-applied", "internal/replica/loop.go", "r.state.FrozenAs(right)", "(BUG || r.state.FrozenAs(right))"},
	{"freeze-confirmed-before-sync", "internal/lineage/promises.go", "NewBatch().Commit(true)", "NewBatch().Commit(!BUG)"},
	{"promises-have-no-witness", "internal/lineage/promises.go", "promise.Node == p.Self", "BUG || promise.Node == p.Self"},
	{"log-deleted-before-the-save", "internal/replica/table.go", "if err := t.saveWitnessed();", "if BUG { return replicastore.Destroy(t.engine, id, minReplicaID) }; if err := t.saveWitnessed();"},
	{"merge-drops-range-tombstones", "range/merge.go", "s.RangeTombstones = s.RangeTombstones.Join(",
		"if BUG { right.RangeTombstones = mvcc.RangeTombstones{} }; s.RangeTombstones = s.RangeTombstones.Join("},
	{"no-read-only-validation", "router/txnreads.go", "if !rs.sawRecent.Load()", "if BUG || !rs.sawRecent.Load()"},
	{"new-term-skips-the-oracle", "internal/replica/writes.go", "p.timestamps.observe(mark.OracleTS)", "if !BUG { p.timestamps.observe(mark.OracleTS) }"},
	{"reads-leave-max-timestamp", "internal/replica/reads.go", "l.writes.timestamps.observe(read.ReadTS)", "if !BUG { l.writes.timestamps.observe(read.ReadTS) }"},
	{"no-barrier-for-snapshots", "internal/replica/writes.go", "!p.barriers.anyUp()", "BUG || !p.barriers.anyUp()"},
	{"increment-ignores-the-stored-value", "range/txn.go", "m.Op != kv.MutationIncrement", "BUG || m.Op != kv.MutationIncrement"},
	{"one-range-reader-ignores-commits", "internal/mvcc/conflict.go", "!ver.Local &&", "!BUG && !ver.Local &&"},
	{"last-agent-skips-the-oracle", "internal/client/send.go", "ordered := w.Kind", "ordered := !BUG && w.Kind"},
	{"last-agent-ignores-an-abort", "range/txn.go", "w.step.StartTS < w.state.MinStartTS", "!BUG && w.step.StartTS < w.state.MinStartTS"},
	{"resolver-aborts-an-async-commit", "range/txn.go", "w.ownLock(w.Key); lock.IsAsync()", "w.ownLock(w.Key); !BUG && lock.IsAsync()"},
	{"pin-allows-a-late-prewrite", "range/asynccommit.go", "w.refuseLatePrewrites()", "if !BUG { w.refuseLatePrewrites() }"},
	{"async-retry-ignores-its-version", "range/asynccommit.go", "if !w.Retry {", "if BUG || !w.Retry {"},
	{"resolver-pins-without-all-ranges", "internal/commit/async.go", "FanOut(ctx, keys.Seek, func(part kv.Span) (end []byte, err error) {", "FanOut(ctx, keys.Seek, func(part kv.Span) (end []byte, err error) { if BUG { return nil, nil }"},
	{"pinned-lock-is-demoted", "range/asynccommit.go", "lock.Kind == mvcc.PinnedLock", "!BUG && lock.Kind == mvcc.PinnedLock"},
	{"rollback-in-doubt", "internal/commit/async.go", "if p.demote(", "if BUG || p.demote("},
	{"async-version-is-never-recent", "internal/mvcc/reader.go", "r.noteAge(ver.TS, !ver.Local)", "if ver.Local || !BUG { r.noteAge(ver.TS, !ver.Local) }"},
	{"one-range-reader-ignores-async", "router/reader.go", "response.RecentAcrossRanges &&", "!BUG && response.RecentAcrossRanges &&"},
	{"age-mark-covers-async-locks", "internal/mvcc/locks.go", "if !ts.Less(lock.TS) {", "if !BUG && !ts.Less(lock.TS) {"},
	{"barrier-passes-async-locks", "internal/replica/barriers.go", "l.awaitLock(call, lock, answer)", "if BUG { break }; l.awaitLock(call, lock, answer)"},
	{"async-commit-behind-a-barrier", "internal/replica/writes.go", "if p.barriers.anyUp() {\n\t\t\tkv.", "if !BUG && p.barriers.anyUp() {\n\t\t\tkv."},
	{"no-MinStartTS", "range/txn.go", "step.StartTS < s.MinStartTS", "!BUG && step.StartTS < s.MinStartTS"},
	{"collection-ignores-the-horizon", "range/gcpass.go", "!p.threshold.Less(ver.TS)", "BUG || !p.threshold.Less(ver.TS)"},
	{"reads-ignore-the-horizon", "range/state.go", "at < m.GCThreshold.OracleTS", "!BUG && at < m.GCThreshold.OracleTS"},
	{"incremental-ignores-local-writes", "internal/mvcc/export.go", "if since.Less(ver.TS) {", "if since.Less(ver.TS) && !(BUG && ver.TS.Oracle == q.Since) {"},
	{"incremental-skips-a-written-range", "internal/mvcc/export.go", "!since.Less(maxWrite)", "(!since.Less(maxWrite) || BUG && maxWrite.Oracle == q.Since)"},
	{"backup-reads-past-locks", "internal/replica/readpool/read.go", "case lock == nil:", "case lock == nil || BUG && r.export != nil:"},
	{"resume-repeats-an-event", "internal/watch/watcher.go", "place = kv.EndOf(first.TS)", "place = kv.EndOf(first.TS); if BUG { place.Writer = kv.RequestID{} }"},
	{"resume-skips-its-timestamp", "internal/watch/watcher.go", "!more || next.TS != first.TS", "!more || next.TS != first.TS || BUG && next.Writer != first.Writer"},
	{"resume-ignores-collection", "range/changes.go", "after.Passed().Less(m.GCThreshold.MaxWriteTS)", "!BUG && after.Passed().Less(m.GCThreshold.MaxWriteTS)"},
	{"watch-passes-a-lock", "internal/replica/changelog.go", "!l.state.Locked", "BUG || !l.state.Locked"},
	{"watch-trusts-a-lone-leader", "internal/watch/round.go", "confirmed := l.Members", "confirmed := BUG || l.Members"},
	{"writes-leave-gaps-whole", "internal/mvcc/rowcache/gaps.go", "g.cut(key(i))", "if !BUG { g.cut(key(i)) }"},
	{"gaps-serve-older-readers", "internal/mvcc/rowcache/gaps.go", "&& !at.Less(e.Since)", "&& (BUG || !at.Less(e.Since))"},
	{"gaps-cover-newer-versions", "internal/mvcc/gapscan.go", "Newer: s.endRun", "Newer: func(key []byte) { if !BUG { s.endRun(key) } }"},
	{"expiry-ignores-a-later-write", "range/expiry.go", "_, expires := w.expiring(key); expires", "exists, expires := w.expiring(key); expires || BUG && exists"},
	{"expiry-ignores-a-lock", "range/expiry.go", "case w.state.Locks.On(key) != nil:", "case !BUG && w.state.Locks.On(key) != nil:"},
	{"expiry-ignores-a-renewal", "range/expiry.go", "case now < deadline &&", "case !BUG && now < deadline &&"},
	{"expiry-by-the-fastest-clock", "internal/expiry/clock.go", "	slices.Sort(upper)", "	slices.Sort(upper); if BUG { majority = 1 }"},
	{"no-grace-for-renewals", "internal/replica/terms.go", "l.expiry.notBefore = t.began.Add(ExpiryGrace)", "if !BUG { l.expiry.notBefore = t.began.Add(ExpiryGrace) }"},
	{"no-check-of-the-lineage", "internal/base/kv/lineage.go", "for _, end := range l {", "if BUG { return true }; for _, end := range l {"},
	{"copy-waits-for-nobody", "internal/lineage/inquiry.go", "len(missing) > 0 && r.Copied", "!BUG && len(missing) > 0 && r.Copied"},
	{"locked-read-takes-an-old-value", "internal/replica/readpool/locked.go", "present.Changed(v,", "!BUG && present.Changed(v,"},
	{"no-lock-handover", "internal/replica/lockhandover.go", "if from == s.self {", "if BUG || from == s.self {"},
	{"rerouted-write-claims", "internal/client/send.go", "p.noteFailure(route.Leader, err, left)\n\t\tif refusal", "if BUG && op.waited != nil { op.waited() }; p.noteFailure(route.Leader, err, left)\n\t\tif refusal"},
	{"lock-holder-claims", "internal/commit/coordinator.go", "if client.HoldsLocks(ctx)", "if !BUG && client.HoldsLocks(ctx)"},
	{"handover-counts-as-contention", "internal/client/send.go", "&& delay.Contended", "&& (BUG || delay.Contended)"},
	{"counters-are-not-locked", "internal/commit/twophase.go", "lockWrittenKeys(ctx, tp.allMutations())", "if BUG { lockWrittenKeys(ctx, tp.txn.Mutations) } else { lockWrittenKeys(ctx, tp.allMutations()) }"},
	{"written-keys-are-locked-once", "internal/commit/claim.go", "waits%starvingWaits == 0", "waits%starvingWaits == 0 && (!BUG || waits == starvingWaits)"},
	{"coldness-is-reported-once", "internal/replica/scanner.go", "= load.coldUnreported ||", "= (!BUG && load.coldUnreported) ||"},
	{"lock-holder-starves", "internal/commit/coordinator.go", "client.LockIfFree(ctx, keys)", "if !BUG { client.LockIfFree(ctx, keys) }"},
	{"writes-pass-locks", "internal/replica/lockservice.go", "!w.Retry && !s.table.Empty()", "!BUG && !w.Retry && !s.table.Empty()"},
	{"last-come-first-served", "internal/locktable/waits.go", "if l.holdOf(wanted.owner) != nil { //", "if BUG || l.holdOf(wanted.owner) != nil { //"},
	{"locks-are-not-renewed", "internal/client/locks.go", "if !expired {", "if !BUG && !expired {"},
	{"locks-never-lapse", "internal/locktable/waits.go", "o.silentTicks > lapseTicks", "!BUG && o.silentTicks > lapseTicks"},
	{"victim-stays-in-the-graph", "internal/system/deadlocks.go", "delete(graph, w.Waiter)\n\t\t\tdelete(own.blockers, w.Waiter)", "if !BUG { delete(graph, w.Waiter); delete(own.blockers, w.Waiter) }"},
	{"no-time-to-reclaim", "internal/replica/lockhandover.go", "(!named || !h.incomplete(span))", "(BUG || !named || !h.incomplete(span))"},
	{"locked-reads-are-not-validated", "router/locks.go", "tx.reads.add(span)", "if !BUG { tx.reads.add(span) }"},
	{"timestamp-moves-without-validation", "router/locks.go", "now); err != nil {", "now); err != nil && !BUG {"},
	{"scan-keeps-its-page-as-the-timestamp-moves", "router/txnscan.go", "s.readTS != s.tx.readTS", "!BUG && s.readTS != s.tx.readTS"},
	{"snapshot-reads-raise-no-barrier", "router/snapshotreads.go", "!tx.locks.Ordered", "!BUG && !tx.locks.Ordered"},
	{"ordered-commit-skips-the-oracle", "internal/replica/writes.go", "{ return q.Ordered }", "{ return !BUG && q.Ordered }"},
	{"no-vote-floor", "multiraft/host.go", "h.voteFloors != nil", "!BUG && h.voteFloors != nil"},
	{"copy-keeps-cluster-ID", "internal/lineage/inquiry.go", "return r.Relocated() && r.fork == 0", "return !BUG && r.Relocated() && r.fork == 0"},
}

const (
	catchWithin = 500 // seeds
	bugVariable = "SHARDD_DELIBERATE_BUG"
)

// plantBugs returns the source files that hold all the bugs, by the paths that they stand in for.
func plantBugs(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, b := range bugs {
		path, err := filepath.Abs(filepath.Join("../..", b.file))
		if err != nil {
			t.Fatal(err)
		}
		if files[path] == "" {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			files[path] = string(source)
			files[filepath.Join(filepath.Dir(path), "deliberate_bug.go")] = fmt.Sprintf("%s\nimport \"os\"\nvar deliberateBug = os.Getenv(%q)\n",
				regexp.MustCompile(`(?m)^package \w+`).Find(source), bugVariable)
		}
		if n := strings.Count(files[path], b.old); n != 1 {
			t.Errorf("%s has %q %d times, not once: bring the bug %s up to date in bugs_test.go", b.file, b.old, n, b.name)
		}
		files[path] = strings.Replace(files[path], b.old, strings.ReplaceAll(b.new, "BUG", fmt.Sprintf("(deliberateBug == %q)", b.name)), 1)
	}
	return files
}

func TestDeliberateBugsFitTheSource(t *testing.T) { plantBugs(t) }

// buildWithBugs returns the path of this package's tests, built over the planted files.
func buildWithBugs(t *testing.T) string {
	dir := t.ArtifactDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, source := range plantBugs(t) {
		overlay.Replace[path] = write(filepath.Base(filepath.Dir(path))+"-"+filepath.Base(path), []byte(source))
	}
	encoded, err := json.Marshal(overlay)
	if err != nil || t.Failed() {
		t.Fatal("cannot plant the bugs:", err)
	}
	binary := filepath.Join(dir, "bugs.test")
	build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-o", binary, "-overlay", write("overlay.json", encoded))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

func TestDeliberateBugsAreCaught(t *testing.T) {
	if !*plant {
		t.Skip("it builds the tests again; ask for it with -bugs")
	}
	binary := buildWithBugs(t)
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			test := cmp.Or(caughtBy[b.name], "TestSeeds")
			run := exec.CommandContext(t.Context(), binary, "-test.run=^"+test+"$", "-test.failfast", fmt.Sprint("-seeds=", catchWithin))
			run.Env = append(os.Environ(), bugVariable+"="+b.name)
			out, err := run.CombinedOutput()
			lowest := regexp.MustCompile(`-seed (\d+) -seeds 1`).FindSubmatch(out)
			if lowest == nil {
				t.Fatalf("not caught by %d seeds (%v)\n%s", catchWithin, err, out)
			}
			seed := string(lowest[1])
			control := exec.CommandContext(t.Context(), binary, "-test.run=^"+test+"$", "-seed="+seed, "-seeds=1")
			if out, err := control.CombinedOutput(); err != nil {
				t.Fatalf("seed %s fails without the bug too:\n%s", seed, out)
			}
			t.Logf("caught by %.200s", regexp.MustCompile("seed "+seed+": .*").Find(out))
		})
	}
}
