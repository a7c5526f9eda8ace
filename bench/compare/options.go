package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/shardd/shardd/bench"
)

// maxValueSize keeps a compare-and-swap, with its two values, within etcd's default
// limit on a request.
const maxValueSize = 512 << 10

type options struct {
	plan     bench.Plan
	phases   []bench.Phase
	cuts     []string
	systems  []system
	runs     int
	dir, bin string
	json     bool
}

func parseOptions(args []string) (o options, err error) {
	o.plan.Dataset = bench.Standard()
	flags := pflag.NewFlagSet("compare", pflag.ContinueOnError)
	workloads := flags.StringArray("workload", []string{"put,get"}, "`list` of what to measure, from: "+bench.WorkloadNames())
	callers := flags.StringArray("callers", []string{"512,1"}, "`list` of how many calls are under way at once")
	ranges := flags.Int("ranges", 48, "number of shardd's ranges")
	flags.DurationVar(&o.plan.Duration, "duration", 10*time.Second, "how long to measure each phase, after a warm-up a fifth as long")
	flags.IntVar(&o.plan.Keys, "keys", o.plan.Keys, "number of keys")
	valueSize := flags.String("value-size", strconv.Itoa(o.plan.ValueSize), "`size` of each value")
	flags.IntVar(&o.runs, "runs", 1, "report the median of this many runs, each on fresh clusters")
	only := flags.String("only", "", "measure one `system`: shardd or etcd")
	flags.StringVar(&o.dir, "dir", os.TempDir(), "`directory`, on a disk, under which to keep data during the run")
	flags.StringVar(&o.bin, "bin", "", "`directory` with programs named shardd and etcd, to use instead of building them")
	flags.BoolVar(&o.json, "json", false, "print one JSON object a line")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0))
	}
	if o.runs < 1 {
		return o, errors.New("--runs must be at least 1")
	}
	for _, s := range []system{sharddSystem, etcdSystem} {
		if *only == "" || strings.EqualFold(strings.TrimSpace(*only), s.name) {
			o.systems = append(o.systems, s)
		}
	}
	if len(o.systems) == 0 {
		return o, fmt.Errorf("--only %q is not a system; choose shardd or etcd", *only)
	}
	size, err := humanize.ParseBytes(strings.TrimSpace(*valueSize))
	if err != nil || size > maxValueSize {
		return o, fmt.Errorf("--value-size %q is not a size up to %s, such as 256 or 4KiB", *valueSize, humanize.IBytes(maxValueSize))
	}
	o.plan.ValueSize = int(size)
	for text := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(*callers, ","), ",", " ")) {
		n, err := strconv.Atoi(text)
		if err != nil {
			return o, fmt.Errorf("--callers: %q is not a whole number; write a list such as 512,1", text)
		}
		o.plan.Callers = append(o.plan.Callers, n)
	}
	if o.plan.Workloads, err = bench.ParseWorkloads(*workloads...); err != nil {
		return o, err
	}
	if o.phases, err = o.plan.Phases(); err != nil {
		return o, err
	}
	o.cuts, err = o.plan.Cuts(*ranges)
	return o, err
}
