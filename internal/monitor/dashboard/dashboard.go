// Package dashboard is the web page that shows a cluster from any of its nodes.
//
// The page asks for a [View] about once a second. Such a request has the node survey
// the cluster, unless it has just done so, and nothing runs while nobody looks. A view
// is of bounded size however many ranges there are, and the page only draws it.
//
// Everything runs on the goroutines of HTTP requests, which share one survey.
package dashboard

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

//go:embed page
var page embed.FS

// ViewPath is where the page gets a View, as JSON.
const ViewPath = "/view.json"

// Source is the node that serves the page.
type Source interface {
	// Client returns a nil client until the node belongs to a cluster.
	Client() (db *client.Client, self kv.NodeID, roster api.Roster)
}

// Register adds the page and its data to routes.
func Register(routes *http.ServeMux, source Source) {
	files, _ := fs.Sub(page, "page") // the name is valid
	routes.Handle("GET /", http.FileServerFS(files))
	surveyor := &surveyor{source: source}
	routes.HandleFunc("GET "+ViewPath, func(w http.ResponseWriter, r *http.Request) {
		q, err := parseQuery(r.URL.Query())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		db, _, _ := source.Client()
		if db == nil {
			http.Error(w, "This node belongs to no cluster yet. If the cluster is new, run shardd init.", http.StatusServiceUnavailable)
			return
		}
		// Other requests share the survey, and a cancelled survey would report the nodes as
		// down.
		p := surveyor.latest(context.WithoutCancel(r.Context()))
		view := p.view(q)
		if s, found := p.selected(q); found {
			view.Detail = p.detail(s, inspect(r.Context(), db, p, s))
			if len(q.key) > 0 {
				view.Detail.Key = strconv.Quote(string(q.key))
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(view) // it fails only if the page has gone
	})
}

// query is the part of the cluster that a page shows.
type query struct {
	// first and count are a window on the ranges, in key order. A count of zero is all.
	first, count int
	columns      int
	// leastWidth is the share of the strip that the narrowest column must have.
	leastWidth float64
	// open and key select the range to show in detail. If key is set, it is the range that holds
	// key.
	open kv.RangeID
	key  []byte
	// keyError is why what was typed names no key.
	keyError string
}

func parseQuery(values url.Values) (q query, err error) {
	number := func(name string) int {
		text := values.Get(name)
		n, bad := strconv.ParseUint(text, 10, 31)
		if text != "" && bad != nil {
			err = fmt.Errorf("%s must be a whole number, not %q", name, text)
		}
		return int(n)
	}
	q = query{first: number("first"), count: number("count"), columns: number("columns"), open: kv.RangeID(number("range"))}
	if pixels := number("pixels"); pixels > 0 {
		q.leastWidth = float64(number("leastPixels")) / float64(pixels)
	}
	if q.columns < 2 || q.columns > maxColumns {
		q.columns = maxColumns
	}
	key, bad := parseKey(values.Get("key"))
	if bad != nil {
		q.keyError = bad.Error()
	}
	q.key = key
	return q, err
}

// parseKey reads a key as the user typed it. In double quotes it has Go's escapes, as on the
// page, so any bytes can be typed. Text that is nearly such a key is refused, since taking it
// for its own bytes would find some other range.
func parseKey(typed string) ([]byte, error) {
	trimmed := strings.TrimSpace(typed)
	if strings.HasPrefix(trimmed, `"`) {
		key, err := strconv.Unquote(trimmed)
		switch {
		case err != nil || !utf8.ValidString(trimmed):
			return nil, errors.New(`a quoted key must end with ", and have other bytes written as \x00, \" or \\`)
		case key == "":
			return nil, errors.New("no key is empty")
		}
		return []byte(key), nil
	}
	if strings.HasSuffix(trimmed, `"`) || strings.HasPrefix(trimmed, "\u201c") {
		return nil, errors.New(`a quoted key must have a plain " at each end`)
	}
	return []byte(typed), nil
}
