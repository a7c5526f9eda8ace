package shardd

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/shardd/shardd/internal/base/certs"
)

// identity returns the node's certificates, or nil if it is to use plaintext.
func (c Config) identity() (*certs.Identity, error) {
	if c.Certs == "" {
		return nil, nil
	}
	if c.Insecure {
		return nil, errors.New("--certs and --insecure contradict each other; leave out --insecure to use TLS")
	}
	id, err := certs.LoadNode(c.Certs)
	if err == nil {
		warnOfExpiry(c.Logger, id)
	}
	return id, err
}

func warnOfExpiry(log *slog.Logger, id *certs.Identity) {
	if time.Until(id.Expiry()) < certs.RenewalNotice {
		log.Warn("the node's certificate expires soon; make a new one with shardd certs node, and reload it with SIGHUP", "expiry", id.Expiry())
	}
}

// ReloadCerts reads Config.Certs again, for all of the node's ports and for its calls to other
// nodes. Connections that exist are kept, so no call is dropped. If the node could not start
// with the new files, it keeps the old ones, and the error says why. Without Certs it does nothing.
func (s *Server) ReloadCerts() error {
	if s.certs == nil {
		return nil
	}
	host, _, _ := net.SplitHostPort(s.addr) // listen has checked it
	if err := s.certs.ReloadNode(host); err != nil {
		return err
	}
	s.log.Info("certificates reloaded", "expiry", s.certs.Expiry())
	warnOfExpiry(s.log, s.certs)
	return nil
}

// checkExposure refuses to listen beyond loopback without Certs or Insecure. It applies to every
// port of a node.
func (c Config) checkExposure(addr string, ip net.IP) error {
	if ip.IsLoopback() || c.Certs != "" || c.Insecure {
		return nil
	}
	return fmt.Errorf("refusing to listen on %s: beyond loopback, the port would serve anyone who can connect; "+
		"use TLS with --certs DIR (see shardd certs --help), or pass --insecure if the network is trusted", addr)
}
