package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

var etcdSystem = system{name: "etcd", module: "github.com/shardd/shardd/bench/compare", pkg: "go.etcd.io/etcd/server/v3", start: startEtcd}

// etcdQuota replaces the default of 2 GiB, which the history of a long run would fill.
const etcdQuota = 64 << 30

// startEtcd starts a cluster with default settings, but for the quota.
func startEtcd(ctx context.Context, c *cluster, _ options) (store, error) {
	addrs, err := freeAddrs(2 * nodes)
	if err != nil {
		return nil, err
	}
	clients, peers := addrs[:nodes], addrs[nodes:]
	var members []string
	for i, peer := range peers {
		members = append(members, fmt.Sprintf("node%d=http://%s", i+1, peer))
	}
	for i, member := range members {
		name, peer, _ := strings.Cut(member, "=")
		err := c.spawn(name, "--name", name, "--data-dir", filepath.Join(c.dir, name),
			"--listen-client-urls", "http://"+clients[i], "--advertise-client-urls", "http://"+clients[i],
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--initial-cluster", strings.Join(members, ","), "--quota-backend-bytes", fmt.Sprint(int64(etcdQuota)))
		if err != nil {
			return nil, err
		}
	}
	leader, err := etcdLeader(ctx, clients)
	if err != nil {
		return nil, err
	}
	// A follower would only pass each call on to the leader.
	client, err := dialEtcd(leader)
	return etcd{client}, err
}

func dialEtcd(addrs ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: addrs, Logger: zap.NewNop()})
}

// etcdLeader waits until every member serves and knows a leader, and returns its address.
func etcdLeader(ctx context.Context, addrs []string) (string, error) {
	client, err := dialEtcd(addrs...)
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		leader, ready := "", 0
		for _, addr := range addrs {
			if status, err := client.Status(ctx, addr); err == nil && status.Leader != 0 {
				if ready++; status.Leader == status.Header.MemberId {
					leader = addr
				}
			}
		}
		if ready == len(addrs) && leader != "" {
			return leader, nil
		}
	}
	return "", fmt.Errorf("the members did not all have a leader after %v", startPatience)
}

// etcd is an etcd cluster as a bench.Store and a bench.Batcher.
type etcd struct{ client *clientv3.Client }

func (e etcd) Close() error { return e.client.Close() }

func (e etcd) Put(ctx context.Context, key, value []byte) error {
	_, err := e.client.Put(ctx, string(key), string(value))
	return err
}

func (e etcd) PutBatch(ctx context.Context, keys, values [][]byte) error {
	puts := make([]clientv3.Op, len(keys))
	for i := range keys {
		puts[i] = clientv3.OpPut(string(keys[i]), string(values[i]))
	}
	_, err := e.client.Txn(ctx).Then(puts...).Commit()
	return err
}

// Get is linearizable, as etcd's reads are by default.
func (e etcd) Get(ctx context.Context, key []byte) ([]byte, error) {
	response, err := e.client.Get(ctx, string(key))
	if err != nil {
		return nil, err
	}
	if len(response.Kvs) == 0 {
		return nil, fmt.Errorf("key not found: %q", key)
	}
	return response.Kvs[0].Value, nil
}

func (e etcd) CompareAndSwap(ctx context.Context, key, old, value []byte) (bool, error) {
	return e.putIf(ctx, clientv3.Compare(clientv3.Value(string(key)), "=", string(old)), string(key), string(value))
}

func (e etcd) putIf(ctx context.Context, condition clientv3.Cmp, key, value string) (bool, error) {
	response, err := e.client.Txn(ctx).If(condition).Then(clientv3.OpPut(key, value)).Commit()
	return err == nil && response.Succeeded, err
}

// Increment takes two round trips, since etcd has no such operation.
func (e etcd) Increment(ctx context.Context, key []byte, delta int64) (int64, error) {
	for k := string(key); ; {
		response, err := e.client.Get(ctx, k)
		if err != nil {
			return 0, err
		}
		var total, revision int64
		if len(response.Kvs) > 0 {
			revision = response.Kvs[0].ModRevision
			if total, err = strconv.ParseInt(string(response.Kvs[0].Value), 10, 64); err != nil {
				return 0, err
			}
		}
		total += delta
		unchanged := clientv3.Compare(clientv3.ModRevision(k), "=", revision)
		if done, err := e.putIf(ctx, unchanged, k, strconv.FormatInt(total, 10)); done || err != nil {
			return total, err
		}
	}
}

// Scan has an end and no limit: given a limit, etcd still counts every key up to the end.
func (e etcd) Scan(ctx context.Context, from, to []byte) (int, error) {
	response, err := e.client.Get(ctx, string(from), clientv3.WithRange(string(to)))
	if err != nil {
		return 0, err
	}
	return len(response.Kvs), nil
}
