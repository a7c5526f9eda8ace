package events

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/sched"
)

func TestLinesAboutManyRangesAreSummarized(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := slog.New(NewSummarizer(slog.NewTextHandler(&out, nil))).With("node", 1)
		for id := range 1000 {
			log.Info("split", "range", id)
			log.Info("asked", "command", "split", "range", id, "client", "flood")
			log.Error("differs", "range", id)
			log.Info("unrelated")
		}
		log.Info("asked", "command", "split", "range", 1, "client", "another")
		time.Sleep(summaryPeriod)
		synctest.Wait()
		log.Info("split", "range", 1)
		for phrase, want := range map[string]int{
			"msg=split": summaryBurst + 1, "msg=differs": 1000, "msg=unrelated": 1000, "client=another": 1,
			"like=split count=980\n": 1, "like=asked count=980 command=split client=flood\n": 1,
		} {
			if got := strings.Count(out.String(), phrase); got != want {
				t.Errorf("the log has %q %d times, not %d", phrase, got, want)
			}
		}
	})
}

func TestElectionsPushNoNodeEventOut(t *testing.T) {
	log := NewLog(sched.Real{}, slog.New(slog.DiscardHandler))
	log.Add(api.Event{Kind: api.EventDown, Node: 2})
	for range 10 * keptEvents {
		log.Add(api.Event{Kind: api.EventElection, Range: 2})
	}
	kept, total := log.After(0)
	if len(kept) != 1+keptEvents || kept[0].Kind != api.EventDown {
		t.Errorf("%d events are kept, from %+v on", len(kept), kept[0])
	}
	log.Add(api.Event{Kind: api.EventBack, Node: 2})
	if news, _ := log.After(total); len(news) != 1 || news[0].Kind != api.EventBack {
		t.Errorf("the news is %+v", news)
	}
}
