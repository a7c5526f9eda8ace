// Package metrics shows one node to Prometheus. It reads what the node counts anyway,
// and only when scraped. No label names a range, so the number of series is fixed.
package metrics

import (
	"context"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/version"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// scrapeTimeout is below Prometheus's usual timeout, so that a stuck node can report an error.
const scrapeTimeout = 5 * time.Second

// Handler serves the metrics of a node, its process and the Go runtime. Its registry is
// its own, so a process may run many nodes.
func Handler(n *node.Node, engine *store.Pebble) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{n, engine}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

// collector reads a node's metrics for each scrape, on a goroutine of the Prometheus registry.
type collector struct {
	node   *node.Node
	engine *store.Pebble
}

// Describe implements prometheus.Collector. It describes nothing, which makes this an unchecked
// collector.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(c.node.Context(), scrapeTimeout)
	defer cancel()
	out := output(metrics)
	v, err := c.node.Metrics(ctx)
	if out.failed(err) {
		return
	}
	space, err := c.engine.Space()
	if out.failed(err) {
		return
	}
	_, self, roster := c.node.Client()
	out.gauge("node_info", "The node's ID and its cluster's, both 0 until it joins one.", 1,
		prometheus.Labels{"node": strconv.FormatUint(uint64(self), 10), "cluster_id": roster.Cluster.String()})

	out.gauge("build_info", "The versions of the build, of Go, of the protocol and of the data format.", 1, prometheus.Labels{
		"version": version.Build(), "go": runtime.Version(), "protocol": strconv.Itoa(rpc.Protocol), "format": strconv.Itoa(store.FormatVersion),
	})
	out.diagnostics(&v.Diagnostics)

	out.counter("conflicts_total", "Validations and commits that found a transaction's reads changed.", float64(v.Traffic.Conflicts), nil)
	out.counter("lock_waits_total", "Requests that waited for another transaction.", float64(v.Traffic.LockWaits), nil)
	out.counter("lock_wait_seconds_total", "How long those requests took in all.", v.Traffic.LockWaitTime.Seconds(), nil)
	out.gauge("locked_keys", "Keys that transactions have locked for update.", float64(v.Locks.Locked), nil)
	out.gauge("lock_waiters", "Transactions that now wait for such a lock.", float64(v.Locks.Waiting), nil)
	out.counter("lock_timeouts_total", "Such waits that ran out of time.", float64(v.Locks.Timeouts), nil)
	out.counter("deadlocks_total", "Such waits that were ended to break a deadlock.", float64(v.Locks.Deadlocks), nil)
	out.histogram("sync_duration_seconds", "Time that a sync of the Raft log took.", &v.Syncs, nil)
	out.requests("read", &v.Traffic.Reads)
	out.requests("write", &v.Traffic.Writes)
	for _, kind := range api.EventKinds {
		out.counter("events_total", "Changes in the cluster's shape that this node made or found.", float64(v.Events[kind]), prometheus.Labels{"kind": string(kind)})
	}

	out.gauge("replicas", "Replicas of user ranges on this node.", float64(v.Replicas), nil)
	out.gauge("replicas_awake", "Replicas of user ranges whose Raft group is not quiesced.", float64(v.Awake), nil)
	out.gauge("replicas_leaderless", "Replicas, the system range's too, that know of no leader.", float64(v.Leaderless), nil)
	out.gauge("replica_bytes", "Size of the replicas' keys and values, old versions too.", float64(v.Bytes), nil)
	out.gauge("replica_garbage_bytes", "About how much of that is overwritten or deleted versions.", float64(v.GarbageBytes), nil)
	out.gauge("replicas_quarantined", "Replicas that differ from their majority, and wait to be rebuilt.", float64(v.Quarantined), nil)
	out.gauge("leaders", "User ranges that this node leads.", float64(v.Leaders), nil)
	out.gauge("ranges_under_replicated", "Ranges, the system range too, that are led here with fewer voters keeping up than the replicas setting, or have a replica here and no leader.", float64(v.UnderReplicated), nil)

	out.gauge("lag_seconds", "Median delay from pauses of the process and syncs of the log, over three seconds.", v.Lag.Seconds(), nil)
	out.flag("slow", "1 while the node is given no leaderships, for lagging far more than the others.", v.Slow)

	stats := c.engine.Stats()
	out.flag("disk_full", "1 while the node takes no new data for lack of space.", v.DiskFull)
	out.gauge("disk_free_bytes", "Free space on the data directory's disk.", float64(space.Free), nil)
	out.gauge("disk_reserve_bytes", "Free space under which the node takes no new data.", float64(space.Reserve), nil)
	out.gauge("disk_used_bytes", "Size of the engine's files.", float64(stats.DiskBytes), nil)
	out.gauge("engine_compaction_debt_bytes", "What compactions have yet to rewrite.", float64(stats.CompactionDebtBytes), nil)
	out.gauge("engine_l0_sublevels", "Depth of the engine's level 0. If it keeps growing, writes will stall.", float64(stats.Sublevels), nil)
	out.counter("engine_cache_hits_total", "Blocks found in the block cache.", float64(stats.CacheHits), nil)
	out.counter("engine_cache_misses_total", "Blocks read from files.", float64(stats.CacheMisses), nil)
}

type output chan<- prometheus.Metric

func describe(name, help string, labels prometheus.Labels) *prometheus.Desc {
	return prometheus.NewDesc("shardd_"+name, help, nil, labels)
}

func (o output) gauge(name, help string, value float64, labels prometheus.Labels) {
	o <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.GaugeValue, value)
}

func (o output) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	o.gauge(name, help, value, nil)
}

func (o output) counter(name, help string, value float64, labels prometheus.Labels) {
	o <- prometheus.MustNewConstMetric(describe(name, help, labels), prometheus.CounterValue, value)
}

// failed reports whether err is not nil, and if so makes the scrape fail with it.
func (o output) failed(err error) bool {
	if err != nil {
		o <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	return err != nil
}

func (o output) requests(kind string, t *api.Counts) {
	served := t.Served.Total()
	for outcome, n := range map[string]uint64{"served": served, "redirected": t.Redirected, "refused": t.Refused} {
		o.counter("requests_total", "Reads and writes that this node has answered.", float64(n), prometheus.Labels{"kind": kind, "outcome": outcome})
	}
	o.histogram("request_duration_seconds", "Time from a served request's arrival until its answer is sent.", &t.Served, prometheus.Labels{"kind": kind})
}

func (o output) histogram(name, help string, l *api.Latencies, labels prometheus.Labels) {
	buckets := map[float64]uint64{}
	var below uint64
	for i, n := range l.Counts[:len(l.Counts)-1] {
		below += n
		buckets[api.LatencyBound(i).Seconds()] = below
	}
	o <- prometheus.MustNewConstHistogram(describe(name, help, labels), l.Total(), l.Sum.Seconds(), buckets)
}

func (o output) diagnostics(d *api.Diagnostics) {
	o.gauge("clients", "Clients that are connected.", float64(d.Clients), nil)
	o.gauge("clients_limit", "Clients that the node has room for.", float64(d.MaxClients), nil)
	o.gauge("damaged_files", "Files that have been found damaged, and would stop the next start.", float64(len(d.DamagedFiles)), nil)
	var oldest time.Duration
	if len(d.Readers) > 0 {
		oldest = d.Readers[0].Age
	}
	o.gauge("oldest_reader_seconds", "Age of the cluster's oldest reader, on the system range's leader; 0 on other nodes.", oldest.Seconds(), nil)
	if d.CertificateExpiry != 0 {
		o.gauge("certificate_expiry_timestamp_seconds", "When the node's certificate ends.", float64(d.CertificateExpiry), nil)
	}
}
