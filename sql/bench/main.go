//go:build unix

// Command bench runs sysbench on three nodes of MariaDB with Galera, on shardsql over three
// nodes, and on shardsql with an embedded node, all on loopback. Its method is in docs/sql.md.
//
// The servers and sysbench are other processes, which the main goroutine starts and waits for.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	rows    = flag.Int("rows", 500_000, "rows in the table")
	threads = flag.Int("threads", 16, "connections of sysbench")
	seconds = flag.Int("seconds", 6, "length of each run")
	runs    = flag.Int("runs", 3, "runs of each workload on each system")
	galera  = flag.String("galera", "/usr/lib/galera/libgalera_smm.so", "Galera's library, a `file`")
	parent  = flag.String("dir", os.TempDir(), "`directory`, on a disk, in which to keep data meanwhile")
)

// workloads is sysbench's scripts.
var workloads = []string{"oltp_point_select", "oltp_read_write", "oltp_write_only"}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() > 0 || min(*rows, *threads, *seconds, *runs) < 1 {
		log.Fatal("bench takes only flags, and their numbers must be positive; see -help")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(*parent)
	if err == nil {
		err = errors.Join(measure(ctx, l), l.close())
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func measure(ctx context.Context, l *lab) error {
	systems, err := l.startAll(ctx)
	if err != nil {
		return err
	}
	table := "| |"
	for _, s := range systems {
		table += " " + s.name + " |"
	}
	table += "\n|" + strings.Repeat("---|", 1+len(systems)) + "\n| `prepare` |"
	for _, s := range systems {
		if s.shares {
			table += " |"
			continue
		}
		log.Printf("loading %d rows into %s", *rows, s.name)
		began := time.Now()
		if _, err := s.sysbench(ctx, "oltp_read_write", "prepare"); err != nil {
			return err
		}
		table += fmt.Sprintf(" %.0f s |", time.Since(began).Seconds())
	}
	layout, err := l.layout(ctx)
	if err != nil {
		return err
	}
	for _, workload := range workloads {
		results := make([][]result, len(systems))
		for range *runs { // they take turns, so that the machine's drift falls on all
			for i, s := range systems {
				r, err := s.run(ctx, workload)
				if err != nil {
					return err
				}
				log.Printf("%v on %s: %v", workload, s.name, r)
				results[i] = append(results[i], r)
			}
		}
		table += fmt.Sprintf("\n| `%s` |", workload)
		var baseline float64
		for i, all := range results {
			slices.SortFunc(all, func(a, b result) int { return cmp.Compare(a.rate, b.rate) })
			median := all[len(all)/2]
			if i == 0 {
				baseline = median.rate
				table += fmt.Sprintf(" %v |", median)
			} else {
				table += fmt.Sprintf(" %.2fx: %v |", median.rate/baseline, median)
			}
		}
	}
	fmt.Printf("%s\n\nOnce loaded, %s.\n", table, layout)
	return nil
}

// result is transactions a second, and attempts a second that failed and were made again.
type result struct{ rate, retries float64 }

func (r result) String() string {
	if r.retries == 0 {
		return fmt.Sprintf("%.0f/s", r.rate)
	}
	return fmt.Sprintf("%.0f/s, %.1f%% retried", r.rate, 100*r.retries/(r.rate+r.retries))
}

var report = regexp.MustCompile(`(?s)transactions: +\d+ +\(([\d.]+) per sec.*ignored errors: +\d+ +\(([\d.]+) per sec`)

func (s system) run(ctx context.Context, workload string) (r result, err error) {
	out, err := s.sysbench(ctx, workload, fmt.Sprint("--threads=", *threads), fmt.Sprint("--time=", *seconds), "run")
	if err != nil {
		return r, err
	}
	figures := report.FindStringSubmatch(out)
	if figures == nil {
		return r, fmt.Errorf("sysbench gave no rates:\n%s", out)
	}
	if r.rate, err = strconv.ParseFloat(figures[1], 64); err == nil {
		r.retries, err = strconv.ParseFloat(figures[2], 64)
	}
	return r, err
}

func (s system) sysbench(ctx context.Context, args ...string) (string, error) {
	return run(ctx, "sysbench", append([]string{"--mysql-host=127.0.0.1", "--mysql-port=" + s.port, "--mysql-user=root", fmt.Sprint("--table-size=", *rows)}, args...)...)
}
