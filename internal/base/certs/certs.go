// Package certs makes and loads the certificates of mutual TLS.
//
// A cluster has one CA. A node's directory holds ca.crt, node.crt and node.key, and
// a client's holds ca.crt, client.crt and client.key. Only the CA's holds ca.key.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

// Role is what a certificate is for. It names the files, and the subcommand of
// shardd certs that makes them.
type Role string

// The roles.
const (
	CA     Role = "ca"
	Node   Role = "node"
	Client Role = "client"
)

// nodeUnit is the organizational unit that marks a node's certificate. Key usages alone would
// not be enough, since many tools allow server authentication in every certificate.
const nodeUnit = "shardd node"

// RenewalNotice is how long before a certificate expires its operator is warned.
const RenewalNotice = 30 * 24 * time.Hour

func (r Role) certFile(dir string) string { return filepath.Join(dir, string(r)+".crt") }

func (r Role) keyFile(dir string) string { return filepath.Join(dir, string(r)+".key") }

func isNode(c *x509.Certificate) bool { return slices.Contains(c.Subject.OrganizationalUnit, nodeUnit) }

// PeerIsNode reports whether the other end has proved that it is a node.
func PeerIsNode(s tls.ConnectionState) bool {
	return len(s.VerifiedChains) > 0 && isNode(s.VerifiedChains[0][0])
}

// Identity is a certificate with its key, and the CA that it trusts. It is safe for concurrent use.
type Identity struct {
	dir     string
	role    Role
	current atomic.Pointer[material]
}

// material is what one reading of a directory found. It never changes.
type material struct {
	pair  tls.Certificate
	roots *x509.CertPool
}

// LoadNode reads a node's directory.
func LoadNode(dir string) (*Identity, error) {
	return load(dir, Node, x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth)
}

// LoadClient reads a client's directory, or a node's that has no client certificate.
func LoadClient(dir string) (*Identity, error) {
	if dir != "" && !exists(Client.certFile(dir)) && exists(Node.certFile(dir)) {
		return LoadNode(dir)
	}
	return load(dir, Client, x509.ExtKeyUsageClientAuth)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// load reads an identity and verifies its certificate as a peer would. A peer's TLS alert would
// say little about why the certificate was refused.
func load(dir string, role Role, usages ...x509.ExtKeyUsage) (*Identity, error) {
	pair, err := readPair(dir, role)
	if err != nil {
		return nil, err
	}
	if role == Node && !isNode(pair.Leaf) {
		return nil, fmt.Errorf("%s is not a node's certificate, which has OU=%s; make one with shardd certs node", role.certFile(dir), nodeUnit)
	}
	trusted, err := read(CA.certFile(dir), "copy it from the directory of the cluster's CA")
	if err != nil {
		return nil, err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	if !options.Roots.AppendCertsFromPEM(trusted) {
		return nil, fmt.Errorf("%s holds no certificate; copy it again from the directory of the cluster's CA", CA.certFile(dir))
	}
	for _, der := range pair.Certificate[1:] {
		c, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", role.certFile(dir), err)
		}
		options.Intermediates.AddCert(c)
	}
	for _, usage := range usages {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := pair.Leaf.Verify(options); err != nil {
			return nil, fmt.Errorf("%s %s", role.certFile(dir), describeFailure(pair.Leaf, role, dir, err))
		}
	}
	id := &Identity{dir: dir, role: role}
	id.current.Store(&material{pair: pair, roots: options.Roots})
	return id, nil
}

// ReloadNode reads a node's directory again. Later handshakes use what it finds, and connections
// that exist are left alone. If the node could not start with the files at host, nothing changes.
func (id *Identity) ReloadNode(host string) error {
	fresh, err := LoadNode(id.dir)
	if err != nil {
		return err
	}
	if err := fresh.CheckHost(host); err != nil {
		return err
	}
	id.current.Store(fresh.current.Load())
	return nil
}

func readPair(dir string, role Role) (pair tls.Certificate, err error) {
	if dir == "" {
		return pair, errors.New("no directory of certificates was named")
	}
	remedy := "name the right directory, or make one with shardd certs " + string(role)
	cert, err := read(role.certFile(dir), remedy)
	if err != nil {
		return pair, err
	}
	key, err := read(role.keyFile(dir), remedy)
	if err != nil {
		return pair, err
	}
	// Windows has no such permission bits.
	if info, err := os.Stat(role.keyFile(dir)); err == nil && info.Mode()&0o006 != 0 && runtime.GOOS != "windows" {
		return pair, fmt.Errorf("%s is open to every user of this machine; make it private with chmod 600", role.keyFile(dir))
	}
	pair, err = tls.X509KeyPair(cert, key)
	if err != nil {
		return pair, fmt.Errorf("%s and %s are not a certificate and its key (%w); %s", role.certFile(dir), role.keyFile(dir), err, remedy)
	}
	return pair, nil
}

func read(path, remedy string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing; %s", path, remedy)
	}
	return data, err
}

// Expiry returns when the certificate ceases to be valid.
func (id *Identity) Expiry() time.Time { return id.current.Load().pair.Leaf.NotAfter }

// CheckHost refuses a host name or IP address that the certificate is not for.
func (id *Identity) CheckHost(host string) error {
	leaf := id.current.Load().pair.Leaf
	if err := leaf.VerifyHostname(host); err != nil {
		return fmt.Errorf("%s %s", id.role.certFile(id.dir), describeFailure(leaf, id.role, id.dir, err))
	}
	return nil
}

// ServerConfig returns a new configuration for any port of a node. It admits nodes
// and clients, which PeerIsNode tells apart. It follows ReloadNode, and then keeps the settings
// that were made on it, but not those made on a clone of it.
func (id *Identity) ServerConfig() *tls.Config {
	first := id.current.Load()
	config := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{first.pair},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    first.roots,
		// A resumed session would outlast the certificates that it began with.
		SessionTicketsDisabled: true,
	}
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := id.current.Load()
		if current == first {
			return nil, nil
		}
		reloaded := config.Clone()
		reloaded.Certificates = []tls.Certificate{current.pair}
		reloaded.ClientCAs = current.roots
		return reloaded, nil
	}
	return config
}

// ClientConfig returns a new configuration that accepts only a node at host.
func (id *Identity) ClientConfig(host string) *tls.Config {
	current := id.current.Load()
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{current.pair},
		RootCAs:      current.roots,
		ServerName:   host,
		VerifyConnection: func(s tls.ConnectionState) error {
			if !PeerIsNode(s) {
				return &tls.CertificateVerificationError{UnverifiedCertificates: s.PeerCertificates, Err: errors.New("not a node")}
			}
			return nil
		},
	}
}
