package shardd

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/shardd/shardd/internal/base/certs"
)

// renewalNotice is how long before its certificate expires a starting node warns.
const renewalNotice = 30 * 24 * time.Hour

// identity returns the node's certificates, or nil if it is to use plaintext.
func (c Config) identity() (*certs.Identity, error) {
	if c.Certs == "" {
		return nil, nil
	}
	if c.Insecure {
		return nil, errors.New("--certs and --insecure contradict each other; leave out --insecure to use TLS")
	}
	id, err := certs.LoadNode(c.Certs)
	if err == nil && time.Until(id.Expiry()) < renewalNotice {
		c.Logger.Warn("the node's certificate expires soon; make a new one with shardd certs node, and restart", "expiry", id.Expiry())
	}
	return id, err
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
