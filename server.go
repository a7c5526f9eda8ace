package shardd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/base/fdlimit"
	"github.com/shardd/shardd/internal/base/memory"
	"github.com/shardd/shardd/internal/base/nonblocking"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/monitor/dashboard"
	"github.com/shardd/shardd/internal/monitor/metrics"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Config describes a node for Start. Only Dir is required.
type Config struct {
	// Dir is the data directory. It is created if need be.
	Dir string
	// Listen is a HOST:PORT, by default 127.0.0.1:7400. Port 0 picks a free one.
	Listen string
	// Advertise is where others reach the node, if not where it listens.
	Advertise string
	// HTTP is the HOST:PORT of the dashboard, metrics and health checks, or HTTPOff.
	// By default it is on loopback, 1000 above Listen's port, or on a free port if that
	// one cannot be had or Listen's is 0.
	HTTP string
	// API is the HOST:PORT of the public API, which serves gRPC and JSON. By default there is none.
	API string
	// Join lists nodes of the cluster, perhaps this one among them. With it, an empty
	// directory joins their cluster, or waits for router.Init. Without it, an empty
	// directory becomes a cluster of one node.
	Join []string
	// Zone names the node's failure domain.
	Zone string
	// Certs is a directory that shardd certs node made. With it the node speaks only
	// mutual TLS, and may listen beyond loopback.
	Certs string
	// Insecure allows listening beyond loopback without Certs, where anyone who can
	// connect can read and change everything.
	Insecure bool
	// MemoryBytes is the node's budget for caches and queues, at least 512 MiB. The
	// default is 1.75 GiB, or 7/8 of the cgroup's limit or half of the machine's memory
	// if that is less. Go's garbage comes on top, unless the program sets a soft limit,
	// as shardd start does.
	MemoryBytes int64
	// DiskReserveBytes is the free space under which the node takes no new data, by
	// default 1 GiB, or a quarter of a disk smaller than 4 GiB.
	DiskReserveBytes int64
	// LogBytes is how much Raft log a range keeps for a replica that is down, by
	// default 16 MiB. One that misses more gets a snapshot.
	LogBytes int
	// Logger defaults to slog's. The node never waits for its handler: while that is
	// blocked, it queues 4,096 records and counts the rest.
	Logger *slog.Logger
}

// Server is a running node. Its methods may be called from any goroutine.
type Server struct {
	node   *node.Node
	addr   string
	url    string
	routes *http.ServeMux
	certs  *certs.Identity // nil without TLS
	api    *apiServer      // nil without the port
	log    *slog.Logger
	close  func() error
}

// Start starts a node. It returns once the node is listening, which may be before
// it belongs to a cluster.
func Start(c Config) (_ *Server, err error) {
	if c.Dir == "" {
		return nil, errors.New("a node needs a data directory")
	}
	join, err := rpc.ParseAddrs(c.Join...)
	if err != nil {
		return nil, fmt.Errorf("join list: %w", err)
	}
	machine := memory.ThisHost()
	plan, err := memory.Divide(c.MemoryBytes, machine)
	if err != nil {
		return nil, err
	}
	limit := fdlimit.Limit()
	if err := fdlimit.Check(limit); err != nil {
		return nil, err
	}
	descriptors := fdlimit.Divide(limit)
	log := nonblocking.NewHandler(cmp.Or(c.Logger, slog.Default()).Handler())
	defer log.Flush()
	c.Listen = cmp.Or(c.Listen, rpc.DefaultAddr)
	summarizer := events.NewSummarizer(log)
	c.Logger = slog.New(summarizer)
	warnOfMemory(c.Logger, plan, machine)

	// The ports come before the engine, so that a bad address leaves the directory untouched.
	id, err := c.identity()
	if err != nil {
		return nil, err
	}
	listener, advertise, err := listen(c)
	if err != nil {
		return nil, err
	}
	var web *net.TCPListener
	public, err := listenAPI(c) // it comes first, since the HTTP port can do without its default
	if err == nil {
		web, err = listenHTTP(c)
	}
	defer func() {
		for _, l := range []*net.TCPListener{listener, web, public} {
			if err != nil && l != nil {
				_ = l.Close()
			}
		}
	}()
	if err != nil {
		return nil, err
	}
	if public != nil {
		descriptors = descriptors.WithAPI()
	}
	var (
		config *tls.Config
		expiry func() time.Time
	)
	if id != nil {
		host, _, _ := net.SplitHostPort(advertise) // listen has checked it
		if err := id.CheckHost(host); err != nil {
			return nil, err
		}
		config, expiry = id.ServerConfig(), id.Expiry
	}

	// The engine stays read-only until the node has checked its directory with its peers.
	engine, err := store.Open(c.Dir, store.Options{
		ReadOnly: true, CacheBytes: plan.Blocks, MaxOpenFiles: descriptors.EngineFiles, ReserveBytes: c.DiskReserveBytes, Logger: c.Logger,
	})
	if err != nil {
		return nil, err
	}
	n, err := node.Start(node.Config{
		Engine: engine, Directory: engine, Space: engine.Space, Advertise: advertise, Join: join, Zone: c.Zone,
		Network: rpc.GRPC{Certs: id, Operator: true},
		Logger:  c.Logger, Limits: multiraft.Limits{LogBytes: c.LogBytes, QueueBytes: plan.Queue}, RowCacheBytes: plan.Rows,
		MaxClients: descriptors.Clients, Runtime: exitingRuntime{}, CertificateExpiry: expiry,
	})
	if err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	engine.OnFailure(n.Fail)

	s := &Server{node: n, addr: advertise, certs: id, log: c.Logger, routes: http.NewServeMux()}
	dashboard.Register(s.routes, n)
	s.routes.Handle("GET /metrics", metrics.Handler(n, engine))
	s.routes.Handle("GET /healthz", probe(n.Alive))
	s.routes.Handle("GET /readyz", probe(n.Ready))
	stopHTTP := func() {}
	if web != nil {
		site := &httpServer{routes: s.routes, names: []string{hostOf(advertise), hostOf(c.HTTP)}}
		s.url, stopHTTP = site.serve(fdlimit.NewListener(web, descriptors.Pending), config, c.Logger)
	}

	if public != nil {
		api := apiPort{listener: public, names: hostNames{hostOf(advertise), hostOf(c.API)}, descriptors: descriptors, memoryBytes: int64(plan.Queue)}
		if id != nil {
			api.tls = id.ServerConfig()
		}
		s.api = api.serve(n, advertise, c.Logger)
	}

	port := fdlimit.NewListener(listener, descriptors.Pending)
	serve := func(stream rpc.Stream) {
		defer nonblocking.ExitOnPanic()
		n.Serve(stream)
	}
	grpc := rpc.NewServer(serve, config, port)
	health.RegisterHealthServer(grpc, healthService{ready: n.Ready})
	var serving sync.WaitGroup
	serving.Go(func() { _ = grpc.Serve(port) }) // Serve returns once the listener is closed
	s.close = sync.OnceValue(func() error {
		defer log.Flush()
		defer summarizer.Flush()
		s.api.stop()
		err := n.Stop()
		grpc.Stop()
		stopHTTP()
		serving.Wait()
		return errors.Join(err, engine.Close())
	})
	return s, nil
}

// warnOfMemory logs a warning if a node may run out of memory in spite of its budget.
func warnOfMemory(log *slog.Logger, plan memory.Plan, host memory.Host) {
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	switch {
	case plan.Budget > host.Limit():
		log.Warn("the memory budget is more than the cgroup or the machine allows", "budget", size(plan.Budget), "limit", size(host.Limit()))
	case plan.Budget < memory.Least:
		log.Warn("there is so little memory that many large values at once could exhaust it", "budget", size(plan.Budget), "wanted", size(memory.Least))
	}
}

// Addr returns the address at which others reach the node.
func (s *Server) Addr() string { return s.addr }

// URL returns where the dashboard is, as in http://127.0.0.1:8400. It is empty if the
// node has no HTTP port.
func (s *Server) URL() string { return s.url }

// APIAddr returns the HOST:PORT of the public API. It is empty if the node has none.
func (s *Server) APIAddr() string {
	if s.api == nil {
		return ""
	}
	return s.api.addr
}

// Handle adds to the HTTP port, as http.ServeMux.Handle does. The handler is behind the
// port's TLS or its check of Host, and must return once its request's context ends.
func (s *Server) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

// ID returns the node's ID, or zero until it belongs to a cluster.
func (s *Server) ID() router.NodeID {
	_, id, _ := s.node.Client()
	return id
}

// Done is closed when the node stops by itself, as after a fault of its disk.
// Close then returns the cause.
func (s *Server) Done() <-chan struct{} { return s.node.Context().Done() }

// Retire hands the node's leaderships to others, so that a Close that follows delays
// no call. It also closes the API's port to new calls. It takes 5 seconds at most.
func (s *Server) Retire(ctx context.Context) {
	var draining sync.WaitGroup
	draining.Go(func() { s.api.drain(ctx) })
	s.node.Retire(ctx)
	draining.Wait()
}

// Close stops the node at once.
func (s *Server) Close() error { return s.close() }
