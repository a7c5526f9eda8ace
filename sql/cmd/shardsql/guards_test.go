//go:build unix

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

const (
	accessDenied      = 1045
	insecureTransport = 3159
)

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestBadFlagsAreExplained(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	for phrase, args := range map[string][]string{
		"give either --dir":          {},
		"needs a password":           {"--dir", dir, "--listen", ":0"},
		"is empty":                   {"--dir", dir, "--listen", ":0", "--password-file", file(t, "\n")},
		"cannot read --password":     {"--dir", dir, "--password-file", dir},
		"tls-key":                    {"--dir", dir, "--tls-cert", file(t, "")},
		"cannot use --tls-cert":      {"--dir", dir, "--tls-cert", file(t, "x"), "--tls-key", file(t, "x")},
		"cannot use --isolation":     {"--dir", dir, "--isolation", "snapshot"},
		"--memory must be a size":    {"--dir", dir, "--memory", "1MiB"},
		`cannot listen on "nothing"`: {"--dir", dir, "--listen", "nothing"},
	} {
		out, err := prepare(t, "shardsql", append([]string{"--listen", "127.0.0.1:0"}, args...)...).CombinedOutput()
		assert.Error(t, err, args)
		assert.Contains(t, string(out), phrase)
	}
	require.NoDirExists(t, dir)
}

func TestBeyondLoopbackThereIsAPasswordAndTLS(t *testing.T) {
	t.Parallel()
	password := rand.Text()
	p := frontend(t, "--dir", t.TempDir(), "--listen", ":0", "--password-file", file(t, password+"\n"))
	at := "@tcp(127.0.0.1:" + p.port() + ")/"
	for _, login := range []string{"root", "root:wrong", "other:" + password, ""} {
		_, err := sqltest.Connect(t, login+at+"?tls=skip-verify")
		require.Equal(t, accessDenied, sqltest.Number(err), "%q: %v", login, err)
	}
	_, err := sqltest.Connect(t, "root:"+password+at)
	require.Equal(t, insecureTransport, sqltest.Number(err), err)
	c, err := sqltest.Connect(t, "root:"+password+at+"?tls=skip-verify")
	require.NoError(t, err)
	c.Gives("1", "SELECT 1")
	require.Contains(t, p.mariadb(t, "status", "mariadb", "--ssl", "--skip-ssl-verify-server-cert", "-p"+password), "Cipher in use")
}

func TestInsecureAdmitsPlainConnections(t *testing.T) {
	t.Parallel()
	password := rand.Text()
	p := frontend(t, "--dir", t.TempDir(), "--listen", ":0", "--password-file", file(t, password), "--insecure")
	for _, options := range []string{"", "?tls=skip-verify"} {
		c, err := sqltest.Connect(t, "root:"+password+"@tcp(127.0.0.1:"+p.port()+")/"+options)
		require.NoError(t, err)
		c.Gives("1", "SELECT 1")
	}
}

func TestWithACertificateTLSIsRequired(t *testing.T) {
	t.Parallel()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	cert, roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(cert))
	require.NoError(t, mysql.RegisterTLSConfig("ours", &tls.Config{RootCAs: roots}))

	p := frontend(t, "--dir", t.TempDir(), "--tls-cert", file(t, string(cert)),
		"--tls-key", file(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))))
	c, err := sqltest.Connect(t, "root@tcp("+p.addr+")/?tls=ours")
	require.NoError(t, err)
	c.Gives("1", "SELECT 1")
	_, err = sqltest.Connect(t, "root@tcp("+p.addr+")/")
	require.ErrorContains(t, err, "insecure")
}

func TestTheDefaultIsolationLevelCanBeChosen(t *testing.T) {
	t.Parallel()
	addr := frontend(t, "--dir", t.TempDir(), "--isolation", "read-committed").addr
	reader, writer := sqltest.Dial(t, addr), sqltest.Dial(t, addr)
	reader.Gives("READ-COMMITTED,READ-COMMITTED", "SELECT @@transaction_isolation, @@global.transaction_isolation")
	reader.Run("CREATE TABLE t (id INT)", "BEGIN", "SELECT * FROM t")
	writer.Run("INSERT INTO t VALUES (1)")
	reader.Gives("1", "SELECT * FROM t")
}
