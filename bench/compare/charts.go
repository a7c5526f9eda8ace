package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// chart is a line chart. Its y axis starts at zero unless it is logarithmic.
type chart struct {
	file, title, x, y string
	logX, logY        bool
	// counted is set if x has a tick at each point.
	counted bool
	// lines holds the y of each x, by the name of the line.
	lines map[string]map[float64]float64
}

func (c *chart) add(line string, x, y float64) {
	if c.lines == nil {
		c.lines = map[string]map[float64]float64{}
	}
	if c.lines[line] == nil {
		c.lines[line] = map[float64]float64{}
	}
	c.lines[line][x] = y
}

// charts returns the charts for which the records have points. If several rows measured the same
// point, the last row's is drawn.
func charts(records []record) []*chart {
	const rate = "puts a second"
	ranges := &chart{file: "ranges.svg", title: "Throughput against ranges", x: "ranges", y: rate, logX: true, counted: true}
	nodes := &chart{file: "nodes.svg", title: "Throughput against nodes, with each node's bandwidth capped", x: "nodes", y: rate, counted: true}
	latency := &chart{file: "latency.svg", title: "Latency against throughput, at fixed rates", x: rate, y: "milliseconds", logY: true}
	callers := &chart{file: "callers.svg", title: "Throughput against callers", x: "callers", y: "multiple of etcd's calls a second", logX: true, counted: true}
	for _, r := range records {
		addRatios(callers, r)
		for _, m := range r.Measured {
			switch {
			case faults(m) != nil:
			case strings.HasPrefix(r.Row, "ranges-"):
				ranges.add(m.System, float64(m.Ranges), m.rate())
			case m.CapMbit > 0:
				// The line is named for the setup, but for its number of nodes.
				nodes.add(strings.Replace(m.String(), fmt.Sprintf(", %d nodes", m.Nodes), "", 1), float64(m.Nodes), m.rate())
			case m.Percent > 0:
				latency.add(m.System+", p50", m.rate(), float64(m.p50()))
				latency.add(m.System+", p99", m.rate(), float64(m.p99()))
			}
		}
	}
	return slices.DeleteFunc([]*chart{callers, ranges, nodes, latency}, func(c *chart) bool { return c.lines == nil })
}

// addRatios adds a line for a row that is a pair of shardd and etcd at each of callerCounts.
func addRatios(c *chart, r record) {
	if len(r.Measured) != 2*len(callerCounts) || r.Measured[1].System != etcdName || faults(r.Measured...) != nil {
		return
	}
	for pair := range slices.Chunk(r.Measured, 2) {
		callers := float64(pair[0].Phase.Callers)
		c.add(r.Title, callers, pair[0].rate()/pair[1].rate())
		c.add(etcdName, callers, 1)
	}
}

func (c *chart) draw(path string) error {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	p := plot.New()
	p.Title.Text = c.title
	p.X.Label.Text = c.x
	p.Y.Label.Text = c.y
	p.Title.Padding = 8
	p.Legend.Top = true
	p.Legend.Left = true
	p.Legend.XOffs = 8
	p.Add(plotter.NewGrid())
	var ticks plot.ConstantTicks
	for i, name := range slices.Sorted(maps.Keys(c.lines)) {
		var xys plotter.XYs
		for _, x := range slices.Sorted(maps.Keys(c.lines[name])) {
			xys = append(xys, plotter.XY{X: x, Y: c.lines[name][x]})
			ticks = append(ticks, plot.Tick{Value: x, Label: "major"})
		}
		line, points, err := plotter.NewLinePoints(xys)
		if err != nil {
			return fmt.Errorf("%s: %w", c.file, err)
		}
		line.Color = plotutil.DarkColors[i%len(plotutil.DarkColors)]
		line.Width = 2
		points.Color = line.Color
		points.Shape = draw.CircleGlyph{}
		points.Radius = 3.5
		p.Add(line, points)
		p.Legend.Add(name, line, points)
	}

	p.X.Tick.Marker, p.Y.Tick.Marker = plainTicks{plot.TickerFunc(roundTicks)}, plainTicks{plot.TickerFunc(roundTicks)}
	if c.counted {
		p.X.Tick.Marker = plainTicks{ticks}
	}
	if c.logX {
		p.X.Scale = plot.LogScale{}
		p.X.Min = p.X.Min / 1.5
		p.X.Max = p.X.Max * 1.5
	} else {
		p.X.Min = 0
		p.X.Max = p.X.Max * 1.05
	}
	// The room at the top is for the legend.
	if c.logY {
		p.Y.Scale = plot.LogScale{}
		p.Y.Tick.Marker = plainTicks{plot.LogTicks{}}
		p.Y.Min = p.Y.Min / 2
		p.Y.Max = p.Y.Max * 5
	} else {
		p.Y.Min = 0
		p.Y.Max = p.Y.Max * 1.3
	}
	return p.Save(7*vg.Inch, 4*vg.Inch, path)
}

// roundTicks marks an axis from zero in three to eight round steps. The library's own
// choice may label only one.
func roundTicks(_, high float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10(high/4)))
	for _, factor := range []float64{2, 2.5, 2} {
		if high/step > 8 {
			step *= factor
		}
	}
	for x := 0.0; x <= high; x += step {
		ticks = append(ticks, plot.Tick{Value: x, Label: "major"})
	}
	return ticks
}

// plainTicks labels ticks as 20,000 rather than 2e+04.
type plainTicks struct{ plot.Ticker }

func (t plainTicks) Ticks(low, high float64) []plot.Tick {
	ticks := t.Ticker.Ticks(low, high)
	for i, tick := range ticks {
		if !tick.IsMinor() {
			ticks[i].Label = humanize.Commaf(math.Round(tick.Value*1000) / 1000)
		}
	}
	return ticks
}
