package demo

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/shardd/shardd/router"
)

//go:embed controls.js
var script embed.FS

// panel is what the page shows of the demo.
type panel struct {
	Chapter *Chapter    `json:"chapter"`
	Nodes   []panelNode `json:"nodes,omitempty"`
}

type panelNode struct {
	ID      router.NodeID `json:"id"`
	Running bool          `json:"running"`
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
	for path, press := range map[string]func(*http.Request) error{
		"kill/{node}":    onNode(d.cluster.kill),
		"restart/{node}": onNode(d.cluster.restart),
		"add":            func(*http.Request) error { return d.cluster.add() },
		"split":          func(r *http.Request) error { return d.splitWidest(r.Context()) },
		"hot-spot":       func(*http.Request) error { return d.moveHotSpot() },
	} {
		// The port has checked Host, so a request from the same origin is from this page.
		first.Handle("POST /demo/"+path, http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d.pressed.Store(new(time.Now()))
			if err := press(r); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			}
		})))
	}
}

func (d *Demo) servePanel(w http.ResponseWriter, _ *http.Request) {
	p := panel{Chapter: d.chapter.Load()}
	for _, s := range d.cluster.servers()[1:] {
		if id := s.ID(); id != 0 {
			p.Nodes = append(p.Nodes, panelNode{id, running(s)})
		}
	}
	slices.SortFunc(p.Nodes, func(a, b panelNode) int { return int(a.ID) - int(b.ID) })
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(p) // it fails only if the page has gone
}

func (d *Demo) splitWidest(ctx context.Context) error {
	ranges, err := d.cluster.db.Ranges(ctx)
	if err != nil {
		return err
	}
	cut := widestMiddle(ranges)
	if cut == nil {
		return errors.New("every range is narrow already; shardd split cuts at any key")
	}
	return d.cluster.db.Split(ctx, cut)
}

// moveHotSpot starts one, if there is none.
func (d *Demo) moveHotSpot() error {
	d.load.hotMoves.Add(1)
	d.load.reads.set(hotShares * int(d.splitLoad.Load()))
	return nil
}
