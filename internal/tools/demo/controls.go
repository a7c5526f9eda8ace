package demo

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

//go:embed controls.js
var script embed.FS

// panel is what the page shows of the demo.
type panel struct {
	*progress
	Paused bool           `json:"paused"`
	Nodes  []killableNode `json:"nodes,omitempty"`
}

// progress is where the story stands. Chapter is nil until it begins.
type progress struct {
	Chapter *Chapter `json:"chapter"`
	Waiting string   `json:"waiting"`
}

// addControls puts the story and the buttons on the first node's dashboard.
func (d *Demo) addControls() {
	first := d.cluster.first
	first.Handle("GET /controls.js", http.FileServerFS(script))
	first.Handle("GET /demo/panel.json", http.HandlerFunc(d.servePanel))
	onNode := func(do func(router.NodeID) error) func(*http.Request) error {
		return func(r *http.Request) error {
			id, err := strconv.ParseUint(r.PathValue("node"), 10, 64)
			if err != nil {
				return fmt.Errorf("%q is not a node's number", r.PathValue("node"))
			}
			return do(router.NodeID(id))
		}
	}
	always := func(do func()) func(*http.Request) error {
		return func(*http.Request) error {
			do()
			return nil
		}
	}
	for path, press := range map[string]func(*http.Request) error{
		"kill/{node}":    onNode(d.cluster.kill),
		"restart/{node}": onNode(d.cluster.restart),
		"add":            func(*http.Request) error { return d.cluster.add() },
		"split":          func(r *http.Request) error { return d.splitWidest(r.Context()) },
		"hot-spot":       func(*http.Request) error { return d.moveHotSpot() },
		"pause":          always(func() { d.audience.pause(true) }),
		"resume":         always(func() { d.audience.pause(false) }),
		"replay":         always(d.audience.askForReplay),
	} {
		// The port has checked Host, so a request from the same origin is from this page.
		first.Handle("POST /demo/"+path, http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d.audience.seen()
			if err := press(r); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			}
		})))
	}
}

func (d *Demo) servePanel(w http.ResponseWriter, _ *http.Request) {
	d.audience.seen()
	p := panel{progress: d.progress.Load(), Paused: d.audience.paused(), Nodes: d.cluster.killable()}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(p) // it fails only if the page has gone
}

// splitWidest looks before it splits, since without a quorum the split would wait out its timeout.
func (d *Demo) splitWidest(ctx context.Context) error {
	status := admin.NewExaminer(client.Of(d.cluster.db)).Examine(ctx)
	ranges := make([]kv.Span, len(status.Ranges))
	for i, r := range status.Ranges {
		ranges[i] = r.Span
	}
	cut := widestMiddle(ranges)
	if cut == nil {
		return errors.New("every range is narrow already; shardd split cuts at any key")
	}
	if id, lacking := status.LacksQuorumToSplit(cut); lacking {
		return fmt.Errorf("nothing was split, since %s has no quorum; restart the nodes that are down", admin.RangeName(id))
	}
	return d.cluster.db.Split(ctx, cut)
}

// moveHotSpot starts one, if there is none.
func (d *Demo) moveHotSpot() error {
	d.load.hotMoves.Add(1)
	d.load.reads.set(hotShares * int(d.splitLoad.Load()))
	return nil
}
