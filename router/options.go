package router

import (
	"context"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/rpc"
)

// Option configures Dial.
type Option func(*client.Config)

// WithTimeout replaces DefaultTimeout.
func WithTimeout(d time.Duration) Option { return func(c *client.Config) { c.Timeout = d } }

// WithNetwork replaces gRPC over TCP.
func WithNetwork(n rpc.Network) Option { return func(c *client.Config) { c.Network = n } }

// WithCerts connects with mutual TLS, and reads a directory that shardd certs made:
// ca.crt with client.crt and client.key, or else with node.crt and node.key.
//
// Dial fails at once with [ErrInvalid] if the files cannot be used, and with
// [ErrRefused] if they do not suit the cluster. It never falls back to plaintext.
func WithCerts(dir string) Option {
	id, err := certs.LoadClient(dir)
	if err != nil {
		return WithNetwork(unusable{fmt.Errorf("%w: %w", ErrInvalid, err)})
	}
	return WithNetwork(rpc.GRPC{Certs: id})
}

// unusable is a network that could not be set up.
type unusable struct{ cause error }

func (u unusable) Dial(context.Context, string) (rpc.Stream, error) { return nil, u.cause }

func configure(opts []Option) (config client.Config) {
	for _, opt := range opts {
		opt(&config)
	}
	return config
}
