//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	s3Bucket = "backups"
	s3Key    = "tester"
	s3Secret = "known-to-this-test-only"
)

// startS3 runs SeaweedFS on loopback, with one account and one bucket. It returns its address and a client.
func startS3(t *testing.T) (addr string, client *minio.Client) {
	weed, err := exec.LookPath(cmp.Or(os.Getenv("SHARDD_WEED"), "weed"))
	if err != nil || testing.Short() {
		t.Skip("it needs SeaweedFS, as weed on the PATH or in SHARDD_WEED, and does not run with -short")
	}
	dir := t.TempDir()
	accounts := filepath.Join(dir, "s3.json")
	must(t, os.WriteFile(accounts, fmt.Appendf(nil,
		`{"identities":[{"name":"tester","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, s3Key, s3Secret), 0o600))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=20",
		"-s3", "-s3.config=" + accounts, "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(dir, "s3.sock"),
	}
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		addr = reserveAddr(t)
		_, port, _ := net.SplitHostPort(addr)
		args = append(args, fmt.Sprintf("-%s=%s", flag, port))
	}
	var log output
	server := exec.CommandContext(t.Context(), weed, args...)
	server.Dir, server.Env, server.Stderr = dir, []string{"HOME=" + dir}, &log
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Wait() // the end of the test has killed it
		if t.Failed() {
			t.Logf("SeaweedFS logged:\n%s", &log)
		}
	})

	client, err = minio.New(addr, &minio.Options{Creds: credentials.NewStaticV4(s3Key, s3Secret, ""), MaxRetries: 1})
	must(t, err)
	eventually(t, "SeaweedFS makes a bucket", func() bool { return client.MakeBucket(t.Context(), s3Bucket, minio.MakeBucketOptions{}) == nil })
	return addr, client
}

// withS3 gives the process an endpoint and some variables, and none of the machine's own AWS settings.
func (p *process) withS3(addr string, variables ...string) *process {
	var kept []string
	for _, variable := range p.cmd.Env {
		if !strings.HasPrefix(variable, "AWS_") {
			kept = append(kept, variable)
		}
	}
	p.cmd.Env = append(append(kept, "HOME="+p.t.TempDir(), "AWS_ENDPOINT_URL=http://"+addr), variables...)
	return p
}

func TestS3IsRefusedWithoutItsSettings(t *testing.T) {
	t.Parallel()
	addr := reserveAddr(t)
	offline(t, "backup", "list", "s3://bucket/path").withS3(addr).fails(exitFailed, "no S3 credentials")
	offline(t, "backup", "list", "s3:///path").withS3(addr).fails(exitFailed, "names no bucket")
	offline(t, "backup", "list", "s3://bucket").withS3(addr, "AWS_ENDPOINT_URL="+addr).fails(exitFailed, "http://HOST:PORT")
}

func TestBackupToS3(t *testing.T) {
	t.Parallel()
	addr, client := startS3(t)
	const dest = "s3://" + s3Bucket + "/some path/prod"
	c := startAlone(t)
	run := func(name string, args ...string) *process {
		return c.run(name, args...).withS3(addr, "AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY="+s3Secret)
	}
	verify := func(variables ...string) *process {
		return offline(t, "backup", "verify", dest).withS3(addr, variables...)
	}

	fill(t, c.dial(), shuffled(2500), 4000)
	run("backup", "create", dest).succeeds()
	run("backup", "create", dest+"2").succeeds() // a neighbour, whose name has the other's as a prefix
	c.run("put", "later", "1").prints("")
	run("backup", "create", dest+"/", "--incremental").succeeds()
	run("backup", "create", "s3://absent").fails(exitFailed, "s3://absent", "bucket does not exist")
	verify("AWS_ACCESS_KEY_ID="+s3Key, "AWS_SECRET_ACCESS_KEY=wrong").fails(exitFailed, "signature")

	file := filepath.Join(t.TempDir(), "credentials")
	must(t, os.WriteFile(file, fmt.Appendf(nil, "[ops]\naws_access_key_id = %s\naws_secret_access_key = %s\n", s3Key, s3Secret), 0o600))
	fromFile := []string{"AWS_SHARED_CREDENTIALS_FILE=" + file, "AWS_PROFILE=ops"}
	verify(fromFile...).matches(`ok: 2 backups, .*\n`)

	want := c.run("scan", "--json").succeeds()
	c.run("delete", "--all").succeeds()
	run("restore", dest).succeeds()
	c.run("scan", "--json").prints(want)
	c.run("delete", "--all").succeeds()

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	data := <-client.ListObjects(ctx, s3Bucket, minio.ListObjectsOptions{Prefix: "some path/prod/", Recursive: true})
	must(t, data.Err)
	_, err := client.PutObject(ctx, s3Bucket, data.Key, strings.NewReader(strings.Repeat("x", int(data.Size))), data.Size, minio.PutObjectOptions{})
	must(t, err)
	verify(fromFile...).fails(exitFailed, data.Key+" does not match its checksum")
	run("restore", dest).fails(exitFailed, data.Key+" does not match its checksum")
	must(t, client.RemoveObject(ctx, s3Bucket, data.Key, minio.RemoveObjectOptions{}))
	verify(fromFile...).fails(exitFailed, data.Key+" is missing")
	c.run("scan").prints("")
}
