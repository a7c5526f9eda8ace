package shardd_test

import (
	"go/build"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/shardd/shardd"

// layers is the order of imports: a folder imports only from the rows below its own.
var layers = [][]string{
	{"cmd"},
	{"internal/tools/chaos", "internal/tools/demo"},
	{"bench"},
	{"."},
	{"internal/monitor/dashboard", "internal/monitor/metrics", "internal/sim", "internal/gateway"},
	{"backup"},
	{"internal/node", "router"},
	{"internal/bulk"},
	{"internal/rangeops", "internal/snapshot", "internal/system", "internal/lineage", "internal/expiry"},
	{"internal/admin", "internal/commit", "internal/watch"},
	{"internal/client", "internal/replica"},
	{"internal/replicastore"},
	{"internal/apply"},
	{"internal/placement"},
	{"multiraft"},
	{"internal/system/sysrange"},
	{"range"},
	{"internal/mvcc", "internal/raftcmd"},
	{"internal/consistency", "internal/locktable"},
	{"rpc", "store", "tuple", "internal/events"},
	{"internal/api", "proto"},
}

// layer returns a folder's row, and the name under which it is listed there: its own, or
// else its nearest parent's. Any other folder under internal is a leaf, in a last row that may import itself.
func layer(folder string) (row int, name string) {
	for name := folder; name != ""; name = name[:max(0, strings.LastIndex(name, "/"))] {
		for row, names := range layers {
			if slices.Contains(names, name) {
				return row, name
			}
		}
	}
	return len(layers), "leaves"
}

func TestImportsPointDown(t *testing.T) {
	checked := 0
	for _, folder := range moduleFolders(t) {
		pkg, _ := build.ImportDir(folder, 0) // a folder without Go files has no imports
		row, name := layer(folder)
		if len(pkg.GoFiles) > 0 && row == len(layers) && !strings.HasPrefix(folder, "internal/") {
			t.Errorf("%s has no place in the order of imports; add it to layers", folder)
		}
		for _, path := range pkg.Imports {
			if rest, ours := strings.CutPrefix(path, module); ours {
				checked++
				if itsRow, itsName := layer(filepath.ToSlash(filepath.Clean("." + rest))); itsRow <= row && itsName != name {
					t.Errorf("%s imports %s, which is not below it", folder, path)
				}
			}
		}
	}
	if checked == 0 {
		t.Errorf("no import of %s was found", module)
	}
}

func TestPackagesLinkOnlyWhatTheyKnowOf(t *testing.T) {
	const pebble, raft, grpc = "github.com/cockroachdb/pebble", "go.etcd.io/raft", "google.golang.org/grpc"
	const s3 = "github.com/minio/minio-go"
	for folder, banned := range map[string][]string{
		"router":             {pebble, raft, "connectrpc.com", "github.com/prometheus", s3},
		"backup":             {pebble, raft, s3},
		".":                  {"net/http/pprof"}, // which would add itself to an embedding program's own server
		"range":              {raft, grpc},
		"multiraft":          {grpc},
		"internal/placement": {pebble, raft, grpc},
	} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./"+folder).Output()
		must(t, err)
		for _, prefix := range banned {
			if slices.ContainsFunc(strings.Fields(string(out)), func(path string) bool { return strings.HasPrefix(path, prefix) }) {
				t.Errorf("%s links %s", folder, prefix)
			}
		}
	}
}
