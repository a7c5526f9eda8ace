//go:build unix

package certs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}

func order(t *testing.T, role Role, ca string) Order {
	return Order{Role: role, Dir: filepath.Join(t.TempDir(), "new"), CADir: ca, Hosts: []string{"db1"}, Expiry: time.Now().Add(time.Hour)}
}

func issue(t *testing.T, o Order) (dir string) {
	t.Helper()
	_, err := Issue(o)
	must(t, err)
	return o.Dir
}

func contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func TestKeysArePrivateAndTheCAKeepsItsOwn(t *testing.T) {
	ca := issue(t, order(t, CA, ""))
	for role, dir := range map[Role]string{CA: ca, Node: issue(t, order(t, Node, ca)), Client: issue(t, order(t, Client, ca))} {
		for _, path := range []string{dir, role.keyFile(dir)} {
			info, err := os.Stat(path)
			must(t, err)
			if info.Mode()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
		}
		if role != CA && exists(CA.keyFile(dir)) {
			t.Errorf("a %s was given the CA's key", role)
		}
	}
}

func TestNothingIsOverwrittenOrLeftHalfMade(t *testing.T) {
	ca, other := issue(t, order(t, CA, "")), issue(t, order(t, CA, ""))
	node, occupied := issue(t, order(t, Node, ca)), t.TempDir()
	must(t, os.WriteFile(Client.certFile(occupied), []byte("mine"), 0o600))
	for obstacle, o := range map[string]Order{
		CA.keyFile(ca):            order(t, CA, ""),
		Node.keyFile(node):        order(t, Node, ca),
		CA.certFile(node):         order(t, Client, other),
		Client.certFile(occupied): order(t, Client, ca),
	} {
		o.Dir = filepath.Dir(obstacle)
		before := contents(t, o.Dir)
		_, err := Issue(o)
		says(t, err, obstacle+" exists already")
		if !maps.Equal(before, contents(t, o.Dir)) {
			t.Errorf("a refusal over %s changed its directory", obstacle)
		}
	}
}

func TestClientPrefersItsOwnCertificate(t *testing.T) {
	ca := issue(t, order(t, CA, ""))
	for _, role := range []Role{Node, Client} {
		o := order(t, role, ca)
		o.Dir = ca
		id, err := LoadClient(issue(t, o))
		must(t, err)
		if id.role != role {
			t.Errorf("loaded the %s's certificate, want the %s's", id.role, role)
		}
	}
}

func TestHostsAsPeopleTypeThem(t *testing.T) {
	o := order(t, Node, issue(t, order(t, CA, "")))
	for _, bad := range []string{"0.0.0.0", "[::]:7400", ":7400", "https://db1", "db1/x", "a..b", "bücher"} {
		o.Hosts = []string{"db1", bad}
		_, err := Issue(o)
		says(t, err, fmt.Sprintf("%q is not a host", bad))
	}
	o.Hosts = []string{" , "}
	_, err := Issue(o)
	says(t, err, "needs the host names")

	o.Hosts = []string{"DB1.internal., 10.0.0.1:7400", "[::1]:7400,[fd00::1] fd00::2", "*.pods.internal"}
	id, err := LoadNode(issue(t, o))
	must(t, err)
	for _, host := range []string{"db1.internal", "10.0.0.1", "::1", "fd00::1", "fd00::2", "a.pods.internal"} {
		must(t, id.CheckHost(host))
	}
	says(t, id.CheckHost("10.0.0.2"), `not "10.0.0.2"`, "db1.internal", "10.0.0.1")
}

func TestNoCertificateOutlivesItsCA(t *testing.T) {
	authority := order(t, CA, "")
	o := order(t, Client, issue(t, authority))
	o.Expiry = o.Expiry.AddDate(1, 0, 0)
	id, err := LoadClient(issue(t, o))
	must(t, err)
	if id.Expiry().Unix() != authority.Expiry.Unix() {
		t.Errorf("it expires at %v, and its CA at %v", id.Expiry(), authority.Expiry)
	}

	authority = order(t, CA, "")
	authority.Expiry = time.Now().Add(-time.Hour)
	_, err = Issue(order(t, Client, issue(t, authority)))
	says(t, err, "ca.crt expired at")
}

func TestUnusableDirectories(t *testing.T) {
	ca := issue(t, order(t, CA, ""))
	client, stranger := issue(t, order(t, Client, ca)), issue(t, order(t, Node, issue(t, order(t, CA, ""))))
	replace := func(path, with string) {
		data, err := os.ReadFile(with)
		must(t, err)
		must(t, os.WriteFile(path, data, 0o600))
	}
	for phrase, spoil := range map[string]func(dir string){
		"node.crt is missing":         func(dir string) { must(t, os.Remove(Node.certFile(dir))) },
		"node.key is missing":         func(dir string) { must(t, os.Remove(Node.keyFile(dir))) },
		"ca.crt is missing":           func(dir string) { must(t, os.Remove(CA.certFile(dir))) },
		"ca.crt holds no certificate": func(dir string) { must(t, os.Truncate(CA.certFile(dir), 40)) },
		"chmod 600":                   func(dir string) { must(t, os.Chmod(Node.keyFile(dir), 0o644)) },
		"not a certificate and its":   func(dir string) { replace(Node.keyFile(dir), Node.keyFile(stranger)) },
		"node.crt is not signed by":   func(dir string) { replace(CA.certFile(dir), CA.certFile(stranger)) },
		"is not a node's certificate,": func(dir string) {
			replace(Node.certFile(dir), Client.certFile(client))
			replace(Node.keyFile(dir), Client.keyFile(client))
		},
	} {
		dir := issue(t, order(t, Node, ca))
		spoil(dir)
		_, err := LoadNode(dir)
		says(t, err, dir, phrase)
	}

	o := order(t, Client, ca)
	o.Expiry = time.Now().Add(-time.Hour)
	_, err := LoadClient(issue(t, o))
	says(t, err, "client.crt expired at", "shardd certs client")

	t.Chdir(client)
	_, err = LoadClient("")
	says(t, err, "no directory")
}
