package shardd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"

	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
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
	// CacheBytes is the size of the block cache, by default 512 MiB.
	CacheBytes int64
	// DiskReserveBytes is the free space under which the node takes no new data, by
	// default 1 GiB, or a quarter of a disk smaller than 4 GiB.
	DiskReserveBytes int64
	// LogBytes is how much Raft log a range keeps for a replica that is down, by
	// default 16 MiB. One that misses more gets a snapshot.
	LogBytes int
	// Logger defaults to slog's.
	Logger *slog.Logger
}

// Server is a running node.
type Server struct {
	node  *node.Node
	addr  string
	tls   *tls.Config
	close func() error
}

// Start starts a node. It returns once the node is listening, which may be before
// it belongs to a cluster.
func Start(c Config) (*Server, error) {
	if c.Dir == "" {
		return nil, errors.New("a node needs a data directory")
	}
	join, err := rpc.ParseAddrs(c.Join...)
	if err != nil {
		return nil, fmt.Errorf("join list: %w", err)
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	id, err := c.identity()
	if err != nil {
		return nil, err
	}
	listener, advertise, err := listen(c)
	if err != nil {
		return nil, err
	}
	var config *tls.Config
	if id != nil {
		host, _, _ := net.SplitHostPort(advertise) // listen has checked it
		if err := id.CheckHost(host); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
		config = id.ServerConfig()
	}
	engine, err := store.Open(c.Dir, store.Options{CacheBytes: c.CacheBytes, ReserveBytes: c.DiskReserveBytes, Logger: c.Logger})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	n, err := node.Start(node.Config{
		Engine: engine, Space: engine.Space, Advertise: advertise, Join: join, Zone: c.Zone,
		Network: &reporting{Network: rpc.GRPC{Certs: id}, log: c.Logger},
		Logger:  c.Logger, Limits: multiraft.Limits{LogBytes: c.LogBytes},
	})
	if err != nil {
		return nil, errors.Join(err, engine.Close(), listener.Close())
	}
	grpc := rpc.NewServer(n.Serve, config)
	var serving sync.WaitGroup
	serving.Go(func() { _ = grpc.Serve(listener) }) // it retries all but a closed listener
	return &Server{node: n, addr: advertise, tls: config, close: sync.OnceValue(func() error {
		err := n.Stop()
		grpc.Stop()
		serving.Wait()
		return errors.Join(err, engine.Close())
	})}, nil
}

func listen(c Config) (listener net.Listener, advertise string, err error) {
	addr, err := oneAddr("listening", cmp.Or(c.Listen, rpc.DefaultAddr))
	if err != nil {
		return nil, "", err
	}
	tcp, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	if err := c.checkExposure(addr, tcp.IP); err != nil {
		return nil, "", err
	}
	if c.Advertise != "" {
		if advertise, err = oneAddr("advertised", c.Advertise); err != nil {
			return nil, "", err
		}
	} else if tcp.IP == nil || tcp.IP.IsUnspecified() {
		return nil, "", fmt.Errorf("others cannot connect to %s; say where they can with --advertise HOST:PORT", addr)
	}
	listener, err = net.ListenTCP("tcp", tcp)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", fmt.Errorf("cannot listen on %s: the port is in use; stop what is using it, or choose another with --listen (%w)", addr, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	if tcp.Port == 0 {
		addr = listener.Addr().String()
	}
	return listener, cmp.Or(advertise, addr), nil
}

func oneAddr(role, text string) (string, error) {
	addrs, err := rpc.ParseAddrs(text)
	if err == nil && len(addrs) != 1 {
		err = fmt.Errorf("%q is not one HOST:PORT", text)
	}
	if err != nil {
		return "", fmt.Errorf("%s address: %w", role, err)
	}
	return addrs[0], nil
}

// Addr returns the address at which others reach the node.
func (s *Server) Addr() string { return s.addr }

// TLSConfig returns a copy of the node's TLS configuration, for another port that is
// to admit the same nodes and clients. It is nil without Config.Certs.
func (s *Server) TLSConfig() *tls.Config { return s.tls.Clone() }

// Done is closed when the node stops by itself, as after a fault of its disk.
// Close then returns the cause.
func (s *Server) Done() <-chan struct{} { return s.node.Context().Done() }

// Retire hands the node's leaderships to others, so that a Close that follows delays
// no call. It takes 5 seconds at most.
func (s *Server) Retire(ctx context.Context) { s.node.Retire(ctx) }

// ErrDecommissioned is what Close returns once the cluster has let the node go.
var ErrDecommissioned = node.ErrDecommissioned

// Close stops the node at once.
func (s *Server) Close() error { return s.close() }
