//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/router"
)

// backUp runs backup create.
func (c *cluster) backUp(args ...string) (made backupJSON) {
	c.t.Helper()
	must(c.t, json.Unmarshal([]byte(c.run("backup", append([]string{"create", "--json"}, args...)...).succeeds()), &made))
	return made
}

func TestBackupCommands(t *testing.T) {
	t.Parallel()
	c, dest := startAlone(t), filepath.Join(t.TempDir(), "backups")
	offline(t, "backup", "list", dest).fails(exitFailed, "holds none")
	offline(t, "backup", "verify", dest).fails(exitFailed, "no complete backup")
	offline(t, "backup", "create", "gs://bucket").fails(exitFailed, "neither a directory nor s3://")
	offline(t, "backup", "make", dest).fails(exitFailed, `"make"`)
	offline(t, "restore", dest, "--backup", "").fails(exitFailed, "write an ID")
	c.run("backup", "create", dest, "--incremental").fails(exitFailed, "make a full backup first")
	c.run("backup", "create", filepath.Join(os.DevNull, "backups")).fails(exitFailed, "not a directory")

	c.run("put", "a", "1").prints("")
	first := c.backUp(dest)
	c.run("put", "--quoted", `"b\x00"`, "2").prints("")
	second := c.backUp(dest, "--incremental")
	third := c.backUp(dest, "--quoted", "--prefix", `"b\x00"`)
	offline(t, "backup", "list", dest).matches(lines(
		`ID +KIND +TIME +BASE +PREFIX +VALUES +SIZE`,
		first.ID+` +full +\S+Z +- +- +1 +\d+ B`,
		second.ID+` +incremental +\S+Z +`+first.ID+` +- +1 +\d+ B`,
		third.ID+` +full +\S+Z +- +"b\\x00" +1 +\d+ B`))
	offline(t, "backup", "verify", dest).matches(`ok: 3 backups, .*, no file damaged or missing\n`)

	c.run("restore", dest, "--backup", first.ID).fails(exitFailed, `key exists: "a"`, "nothing was written")
	c.run("delete", "--all").succeeds()
	c.run("restore", dest, "--backup", second.ID, "--json").prints(fmt.Sprintf(`{"id":%q,"keys":2,"bytes":5}`+"\n", second.ID))
	c.run("scan", "--json").prints(lines(`{"key":"a","value":"1"}`, `{"key":"b\u0000","value":"2"}`))

	c.run("delete", "--all").succeeds()
	file := filepath.Join(dest, first.ID, "000001.data")
	must(t, os.Remove(file))
	offline(t, "backup", "verify", dest).fails(exitFailed, file+" is missing")
	c.run("restore", dest, "--backup", second.ID).fails(exitFailed, file+" is missing")
	c.run("scan").prints("")
	c.run("restore", dest).matches(`restored backup ` + third.ID + ` of \S+: 1 key, 3 B\n`)
}

func TestBankIsExactInEveryBackup(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs nine nodes, and waits for garbage collection")
	}
	t.Parallel()
	c, dest := startCluster(t, 3), t.TempDir()
	c.run("settings", "history", "5s").succeeds()
	c.run("split", "b", "c").succeeds()
	db := c.dial()
	for i := range accounts {
		must(t, db.Put(t.Context(), account(i), fmt.Append(nil, opening)))
	}
	ctx, stop := context.WithCancel(t.Context())
	var (
		transfers atomic.Int64
		load      sync.WaitGroup
	)
	defer load.Wait()
	defer stop()
	for range 2 {
		load.Go(func() {
			for ctx.Err() == nil {
				if moveMoney(ctx, db) == nil {
					transfers.Add(1)
				}
			}
		})
	}

	var ids []string
	// backUpDuring makes a backup after more transfers, and while disturb runs.
	backUpDuring := func(disturb func()) {
		goal := transfers.Load() + 20
		eventually(t, "money moves", func() bool { return transfers.Load() >= goal })
		create := c.run("backup", "create", dest, "--json", fmt.Sprint("--incremental=", len(ids) > 0)).start()
		disturb()
		var made backupJSON
		must(t, json.Unmarshal([]byte(create.succeeds()), &made))
		ids = append(ids, made.ID)
	}
	for i, n := range c.nodes {
		backUpDuring(func() {
			must(t, db.Split(ctx, account(i+10)))
			kill(n)
		})
		n.start()
	}

	// The last incremental must show a deletion of which the cluster has kept no trace.
	stop()
	load.Wait()
	ctx = t.Context()
	must(t, db.Put(ctx, []byte("z"), make([]byte, 1<<20)))
	withExtraKey := c.backUp(dest, "--incremental")
	must(t, db.Delete(ctx, []byte("z")))
	must(t, moveMoney(ctx, db))
	eventually(t, "the deleted key is collected", func() bool {
		ranges := rangesOf(t, db)
		return ranges[len(ranges)-1].Bytes < 1<<20
	})
	last := c.backUp(dest, "--incremental")
	if last.Base != withExtraKey.ID || last.Values != 2 {
		t.Errorf("one transfer after backup %s made %+v", withExtraKey.ID, last)
	}
	ids = append(ids, last.ID)
	want := c.run("scan", "--json").succeeds()
	kill(c.nodes...)

	for _, target := range []*cluster{startAlone(t), startCluster(t, 5)} {
		db := target.dial()
		for _, id := range ids {
			must(t, db.DeleteRange(ctx, nil, nil))
			target.run("restore", dest, "--backup", id).succeeds()
			must(t, auditBank(ctx, db, 1))
		}
		target.run("scan", "--json").prints(want)
	}
	embedded, err := shardd.Open(ctx, t.TempDir())
	must(t, err)
	defer func() { must(t, embedded.Close()) }()
	_, err = backup.Restore(ctx, embedded, backup.Dir(dest), backup.RestoreOptions{})
	must(t, err)
	must(t, auditBank(ctx, embedded, 1))
}

func TestImportReadsWhatScanPrints(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	clean := lines(`{"key":"a","value":""}`, `{"key":"b\u0000","value":"é\r\n"}`, `{"key_base64":"/wA=","value_base64":"/g=="}`)
	file := filepath.Join(t.TempDir(), "pairs.jsonl")
	must(t, os.WriteFile(file, []byte(clean), 0o600))
	c.run("import", file).prints("imported 3 keys, 10 B\n")
	c.run("scan", "--json").prints(clean)

	c.run("import").withInput(strings.NewReader(`{"key":"a","value":"new"}`+"\n\n{\n")).fails(exitFailed, "line 3:", "nothing was imported")
	c.run("import", file+".absent").fails(exitFailed, "no such file")
	c.run("import", t.TempDir()).fails(exitFailed, "is a directory")
	c.run("scan", "--json").prints(clean)

	largest := `{"key":"k","value":"` + strings.Repeat(`\u0000`, router.MaxValueSize) + `"}`
	c.run("import", "--json").withInput(strings.NewReader(largest)).prints(`{"keys":1,"bytes":4194305}` + "\n")
}
