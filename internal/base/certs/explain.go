package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

// Explain says why a handshake under ClientConfig failed, and what to do, in words
// that follow the server's address. It reports false if the network is to blame,
// and trying again may help.
func (id *Identity) Explain(err error) (string, bool) {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "does not use TLS; start every node with --certs, or connect without it", true
	}
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		shown := refused.UnverifiedCertificates[0]
		if !isNode(shown) {
			return "shows a certificate that is not a node's; check the address, and give each node a certificate from shardd certs node", true
		}
		return "shows a certificate that " + describeFailure(shown, Node, id.dir, refused.Err), true
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Sprintf("does not accept %s, which is valid until %s (%v); check both machines' clocks, or make a new one from the cluster's CA with shardd certs %s",
			id.role.certFile(id.dir), date(id.Expiry()), alert.Err, id.role), true
	}
	return "", false
}

// describeFailure says why a certificate failed verification against the CA in dir, in words
// that follow the certificate's name.
func describeFailure(c *x509.Certificate, role Role, dir string, err error) string {
	remake := "make a new one with shardd certs " + string(role)
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		hosts := slices.Clone(c.DNSNames)
		for _, ip := range c.IPAddresses {
			hosts = append(hosts, ip.String())
		}
		return fmt.Sprintf("is for the hosts %q, not %q; use one of those in the node's address, or %s", hosts, wrong.Host, remake)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Sprintf("is not signed by the CA of %s; make all of a cluster's certificates from one CA", CA.certFile(dir))
	}
	now := time.Now()
	switch {
	case now.After(c.NotAfter):
		return fmt.Sprintf("expired at %s; %s", date(c.NotAfter), remake)
	case now.Before(c.NotBefore):
		return fmt.Sprintf("is not valid until %s; check this machine's clock", date(c.NotBefore))
	default:
		return fmt.Sprintf("is not valid (%v); %s", err, remake)
	}
}

func date(t time.Time) string { return t.UTC().Format(time.RFC3339) }
