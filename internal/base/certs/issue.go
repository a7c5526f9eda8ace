package certs

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"time"
)

// clockSlack lets a machine whose clock is behind use a new certificate.
const clockSlack = 24 * time.Hour

// Order describes a certificate for Issue.
type Order struct {
	Role Role
	// Dir is where the files go. It is created if need be.
	Dir string
	// CADir holds the CA that signs. A CA needs none.
	CADir string
	// Hosts are a node's names and IP addresses, in lists separated by commas or
	// spaces. Ports are ignored.
	Hosts []string
	// Expiry is brought forward to the CA's, if that is sooner.
	Expiry time.Time
}

// Issue makes a key and a certificate, and returns when that expires. It replaces
// no file, and leaves none behind if it fails.
func Issue(o Order) (expiry time.Time, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return expiry, err
	}
	template, err := o.template()
	if err != nil {
		return expiry, err
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	var files []file
	if o.Role != CA {
		signer, files, err = o.authority()
		if err != nil {
			return expiry, err
		}
		if template.NotAfter.After(signer.Leaf.NotAfter) {
			template.NotAfter = signer.Leaf.NotAfter
		}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return expiry, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return expiry, err
	}
	return template.NotAfter, create(o.Dir, append(files,
		file{o.Role.keyFile(o.Dir), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600},
		file{o.Role.certFile(o.Dir), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o644},
	))
}

func (o Order) template() (*x509.Certificate, error) {
	c := &x509.Certificate{
		// The serial keeps two CAs from sharing a name.
		Subject:   pkix.Name{CommonName: "shardd " + string(o.Role), SerialNumber: rand.Text()},
		NotBefore: time.Now().Add(-clockSlack), NotAfter: o.Expiry,
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
	}
	switch o.Role {
	case CA:
		c.IsCA = true
		c.MaxPathLenZero = true
		c.KeyUsage = x509.KeyUsageCertSign
	case Client:
		c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	case Node:
		c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
		c.Subject.OrganizationalUnit = []string{nodeUnit}
		return c, addHosts(c, o.Hosts)
	}
	return c, nil
}

var hostName = regexp.MustCompile(`^(\*\.)?\w[\w-]*(\.\w[\w-]*)*$`)

func addHosts(c *x509.Certificate, lists []string) error {
	words := strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " "))
	if len(words) == 0 {
		return errors.New("a node's certificate needs the host names or IP addresses at which others reach it")
	}
	for _, word := range words {
		host := word
		if before, port, err := net.SplitHostPort(word); err == nil && strings.Trim(port, "0123456789") == "" {
			host = before
		}
		name := strings.TrimSuffix(host, ".")
		if ip := net.ParseIP(strings.Trim(host, "[]")); ip != nil && !ip.IsUnspecified() {
			c.IPAddresses = append(c.IPAddresses, ip)
		} else if ip == nil && hostName.MatchString(name) {
			c.DNSNames = append(c.DNSNames, strings.ToLower(name))
		} else {
			return fmt.Errorf("%q is not a host at which others can reach a node; write a name or an IP address, as in db1.internal or 10.0.0.1", word)
		}
	}
	return nil
}

// authority loads the CA. If Dir lacks the CA's certificate, it also returns that as a file to
// create.
func (o Order) authority() (ca tls.Certificate, lacking []file, err error) {
	ca, err = readPair(o.CADir, CA)
	if err != nil {
		return ca, nil, err
	}
	source, target := CA.certFile(o.CADir), CA.certFile(o.Dir)
	if !ca.Leaf.IsCA {
		return ca, nil, fmt.Errorf("%s is not a CA's certificate; make one with shardd certs ca", source)
	}
	if time.Now().After(ca.Leaf.NotAfter) {
		return ca, nil, fmt.Errorf("%s expired at %s; make a new one with shardd certs ca", source, date(ca.Leaf.NotAfter))
	}
	trusted, err := os.ReadFile(source)
	if err != nil {
		return ca, nil, err
	}
	if present, err := os.ReadFile(target); err == nil && bytes.Contains(present, trusted) {
		return ca, nil, nil
	}
	return ca, []file{{target, trusted, 0o644}}, nil
}

type file struct {
	path string
	data []byte
	mode os.FileMode
}

// create writes all of the files, or none.
func create(dir string, files []file) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	var made []string
	defer func() {
		if err != nil {
			for _, path := range made {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}()
	for _, want := range files {
		f, err := os.OpenFile(want.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, want.mode)
		if errors.Is(err, os.ErrExist) {
			return fmt.Errorf("%s exists already, and is never overwritten; choose another directory, or move the old files away", want.path)
		} else if err != nil {
			return err
		}
		made = append(made, want.path)
		_, err = f.Write(want.data)
		if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
