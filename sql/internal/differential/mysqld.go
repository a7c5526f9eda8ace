package differential

import (
	"context"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// mysqldOptions are MySQL's documented defaults, which some builds change, and then
// options that give up durability for speed.
var mysqldOptions = []string{
	"--character-set-server=utf8mb4", "--collation-server=utf8mb4_0900_ai_ci", "--default-time-zone=+00:00", "--local-infile=ON",
	"--bind-address=127.0.0.1", "--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF",
	"--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF",
	"--innodb-file-per-table=OFF", "--innodb-stats-persistent=OFF", "--innodb-redo-log-capacity=32M",
}

// MySQL returns the address of a MySQL 8.4 whose root has no password. That is
// $SHARDD_MYSQL_ADDR, or else a server that lasts as long as the test, run from
// $SHARDD_MYSQLD or the mysqld on the path. With none of them the test is skipped.
func MySQL(t testing.TB) (addr string) {
	t.Helper()
	if addr := os.Getenv("SHARDD_MYSQL_ADDR"); addr != "" {
		return addr
	}
	program, named := os.LookupEnv("SHARDD_MYSQLD")
	if !named {
		program = "mysqld"
	}
	version, err := exec.Command(program, "--no-defaults", "--version").Output()
	if err != nil || !strings.Contains(string(version), "Ver 8.4.") {
		require.False(t, named, "SHARDD_MYSQLD is not MySQL 8.4: %s %v", version, err)
		t.Skip("MySQL 8.4 is not installed: put its mysqld on the path, or name it in SHARDD_MYSQLD")
	}
	return startMySQL(t, program)
}

// ready is what mysqld logs once it has started.
const ready = "ready for connections"

func startMySQL(t testing.TB, program string) (addr string) {
	account, err := user.Current()
	require.NoError(t, err)
	dir := t.TempDir()
	log := filepath.Join(dir, "mysqld.err")
	options := append([]string{
		"--no-defaults", "--user=" + account.Username, "--datadir=" + filepath.Join(dir, "data"),
		"--socket=" + filepath.Join(dir, "socket"), "--log-error=" + log,
	}, mysqldOptions...)
	logged := func() string {
		text, _ := os.ReadFile(log) // it only explains another failure
		return string(text)
	}
	err = exec.CommandContext(t.Context(), program, append(options, "--initialize-insecure")...).Run()
	require.NoError(t, err, logged())

	// mysqld cannot pick a port itself.
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	addr = free.Addr().String()
	require.NoError(t, free.Close())
	options = append(options, "--port="+strconv.Itoa(free.Addr().(*net.TCPAddr).Port))
	ctx, stop := context.WithCancel(context.Background())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		// Some generated queries crash MySQL, so it is started again each time, if it ever got ready.
		for starts := 0; ctx.Err() == nil && strings.Count(logged(), ready) >= starts; starts++ {
			_ = exec.CommandContext(ctx, program, options...).Run() // It ends by crashing or by being killed.
		}
	}()
	t.Cleanup(func() {
		stop()
		<-exited
	})
	sqltest.Eventually(t, "MySQL accepts connections", func() bool {
		select {
		case <-exited:
			require.FailNow(t, "mysqld exited", logged())
		default:
		}
		return strings.Contains(logged(), ready)
	})
	return addr
}
