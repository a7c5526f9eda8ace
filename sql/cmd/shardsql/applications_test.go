//go:build unix

package main

import (
	"cmp"
	"crypto/rand"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// debianPython is the interpreter that Debian's modules are installed for.
const debianPython = "/usr/bin/python3"

// TestApplications runs real programs, unmodified, on three nodes. Each has a database and an account of its own.
func TestApplications(t *testing.T) {
	if testing.Short() {
		t.Skip("real applications are left out of short runs")
	}
	t.Parallel()
	// Against MySQL, a failure is the test's own.
	addr := os.Getenv("SHARDD_APPLICATIONS_ADDR")
	if addr == "" {
		addr = frontend(t, "--addr", strings.Join(threeNodes(t), ",")).addr
	}
	for name, run := range map[string]func(*testing.T, application){
		"wordpress": runWordPress, "django": runDjango, "alembic": runAlembic, "gorm": goApplication("TestGORM"), "migrate": goApplication("TestMigrate"),
	} {
		t.Run(name, func(t *testing.T) {
			name := "shardd_test_" + name
			app := application{addr: addr, name: name, password: rand.Text()}
			root, err := sqltest.Connect(t, "root@tcp("+addr+")/")
			require.NoError(t, err)
			root.Run("DROP DATABASE IF EXISTS "+name, "DROP USER IF EXISTS "+name, "CREATE DATABASE "+name,
				"CREATE USER "+name+" IDENTIFIED BY '"+app.password+"'", "GRANT ALL ON "+name+".* TO "+name, "USE "+name)
			run(t, app)
			for table := range strings.SplitSeq(root.Ask("SHOW TABLES"), ";") {
				root.Gives(name+"."+table+",check,status,OK", "CHECK TABLE `"+table+"`")
			}
		})
	}
}

// threeNodes starts a cluster, and returns its addresses once every range has three replicas.
func threeNodes(t *testing.T) (addrs []string) {
	for range 3 {
		addrs = append(addrs, start(t, "node", append([]string{t.TempDir(), "127.0.0.1:0"}, addrs...)...).addr)
	}
	db, err := router.Dial(t.Context(), addrs)
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	sqltest.Eventually(t, "every range has three replicas", func() bool {
		ranges, err := db.Ranges(t.Context())
		return err == nil && !slices.ContainsFunc(ranges, func(r router.RangeInfo) bool { return len(r.Replicas) < 3 })
	})
	return addrs
}

// application is where a program finds its database. Name is that of the database, and of its user.
type application struct{ addr, name, password string }

// command returns a program that runs in a folder, and learns of its database from the environment.
func (a application) command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	host, port, _ := strings.Cut(a.addr, ":")
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "DB_HOST="+host, "DB_PORT="+port, "DB_NAME="+a.name, "DB_USER="+a.name, "DB_PASSWORD="+a.password)
	return cmd
}

// run runs a program to its end, and returns its output.
func (a application) run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	out, err := a.command(t, dir, program, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// pythonProject returns a copy of a folder of testdata, unless Python lacks one of some modules.
func pythonProject(t *testing.T, name string, modules ...string) (dir string) {
	for _, module := range modules {
		if exec.Command(debianPython, "-c", "import "+module).Run() != nil {
			t.Skipf("%s has no module %s", debianPython, module)
		}
	}
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/"+name)))
	return dir
}

func runDjango(t *testing.T, a application) {
	dir := pythonProject(t, "django", "django", "MySQLdb")
	manage := func(release string, args ...string) string {
		return a.run(t, dir, "env", append([]string{"RELEASE=" + release, "DJANGO_SETTINGS_MODULE=settings", debianPython, "-m"}, args...)...)
	}
	manage("1", "first_release")
	manage("2", "second_release")
	require.Contains(t, manage("2", "unittest", "checks"), "\nOK")
}

func runAlembic(t *testing.T, a application) {
	dir := pythonProject(t, "alembic", "alembic", "MySQLdb")
	require.Contains(t, a.run(t, dir, debianPython, "-m", "unittest", "checks"), "\nOK")
}

// goApplication runs a test of the module in goapps, which is kept apart for its dependencies.
func goApplication(test string) func(*testing.T, application) {
	return func(t *testing.T, a application) {
		program := os.Getenv("SHARDD_GOAPPS")
		if program == "" {
			t.Skip("GORM and golang-migrate are not built: run go test -C sql/goapps -c -o FILE, and name FILE in SHARDD_GOAPPS")
		}
		require.Contains(t, a.run(t, "../../goapps", program, "-test.v", "-test.run", "^"+test+"$"), "--- PASS: "+test+" ")
	}
}

// wordPressFolder returns where Debian's package is installed or unpacked.
func wordPressFolder(t *testing.T) string {
	dir := cmp.Or(os.Getenv("SHARDD_WORDPRESS"), "/usr/share/wordpress")
	if _, err := os.Stat(dir + "/wp-content/themes/twentytwentyone"); err != nil {
		t.Skip("WordPress and its theme Twenty Twenty-One are not installed: install them, or name their folder in SHARDD_WORDPRESS")
	}
	if exec.Command("php", "-r", "exit(extension_loaded('mysqli') ? 0 : 1);").Run() != nil {
		t.Skip("PHP and its extension mysqli are not installed")
	}
	return dir
}
