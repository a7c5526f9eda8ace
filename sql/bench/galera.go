//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
)

const galeraNodes = 3

// startGalera starts MariaDB with Galera, and returns its first node. As in shardd, every commit
// is synced, and a read sees every write that was acknowledged before it.
//
// The nodes start from copies of one directory, as if all had stopped at once. They then form
// their primary component together, and no state need be transferred.
func (l *lab) startGalera(ctx context.Context) (system, error) {
	ports, err := freePorts(2 * galeraNodes)
	me, unknown := user.Current()
	if err := errors.Join(err, unknown); err != nil {
		return system{}, err
	}
	var members []string
	for _, port := range ports[galeraNodes:] {
		members = append(members, "127.0.0.1:"+port)
	}
	common, empty := []string{"--no-defaults", "--user=" + me.Username}, l.path("galera-empty")
	_, err = run(ctx, "mariadb-install-db", append(common, "--datadir="+empty, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	if err == nil {
		const state = "version: 2.1\nuuid: 5ee99582-bb8d-11e2-b8e3-23de375c1d30\nseqno: 1\nsafe_to_bootstrap: 1\n"
		err = os.WriteFile(empty+"/grastate.dat", []byte(state), 0o600)
	}
	for i := 0; err == nil && i < galeraNodes; i++ {
		dir := l.path(fmt.Sprint("galera", i))
		err = os.CopyFS(dir, os.DirFS(empty))
		if err == nil {
			err = os.WriteFile(dir+"/gvwstate.dat", lastView(i), 0o600)
		}
		if err != nil {
			break
		}
		err = l.start("mariadbd", append(common,
			"--datadir="+dir, "--bind-address=127.0.0.1", "--port="+ports[i], "--socket="+dir+".socket", "--log-error="+dir+".log",
			"--innodb-flush-log-at-trx-commit=1", "--innodb-buffer-pool-size=1G", "--innodb-autoinc-lock-mode=2", "--binlog-format=ROW",
			"--wsrep-on=ON", "--wsrep-provider="+*galera, "--wsrep-sync-wait=1", "--wsrep-slave-threads=4", "--wsrep-sst-method=skip",
			"--wsrep-cluster-address=gcomm://"+strings.Join(members, ","), "--wsrep-node-address="+members[i],
			"--wsrep-provider-options=gmcast.listen_addr=tcp://"+members[i])...)
	}
	first := system{name: "Galera", port: ports[0]}
	for i := 0; err == nil && i < galeraNodes; i++ {
		err = system{port: ports[i]}.awaitStatus(ctx, "wsrep_local_state_comment", "Synced")
	}
	return first, err
}

// lastView returns a node's record of a primary component that had all nodes.
func lastView(node int) []byte {
	id := func(node int) string { return fmt.Sprintf("%08d-bb8d-11e2-b8e3-23de375c1d30", node+1) }
	view := fmt.Appendf(nil, "my_uuid: %s\n#vwbeg\nview_id: 3 %s 3\nbootstrap: 0\n", id(node), id(0))
	for member := range galeraNodes {
		view = fmt.Appendf(view, "member: %s 0\n", id(member))
	}
	return append(view, "#vwend\n"...)
}

func (s system) awaitStatus(ctx context.Context, name, want string) error {
	return eventually(ctx, func() error {
		out, err := s.ask(ctx, "SHOW STATUS LIKE '"+name+"'")
		if err == nil && !strings.HasSuffix(out, "\t"+want+"\n") {
			return fmt.Errorf("a node of Galera answers %q, and not %s", out, want)
		}
		return err
	})
}
