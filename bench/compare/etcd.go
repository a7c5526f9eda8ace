package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
)

const etcdName = "etcd"

// etcdQuota replaces the default of 2 GiB, which the history of a long run would fill.
const etcdQuota = 64 << 30

// startEtcd starts a cluster with default settings, but for the quota.
func startEtcd(ctx context.Context, c *cluster, s setup) (client, error) {
	ports, err := c.network.addrs(s.Nodes, 2)
	if err != nil {
		return nil, err
	}
	var addrs, members []string
	for i, pair := range ports {
		addrs = append(addrs, pair[0])
		members = append(members, nodeName(i)+"=http://"+pair[1])
	}
	for i, member := range members {
		name, peer, _ := strings.Cut(member, "=")
		err := c.addNode("--name", name, "--data-dir", filepath.Join(c.dir, name),
			"--listen-client-urls", "http://"+addrs[i], "--advertise-client-urls", "http://"+addrs[i],
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
			"--initial-cluster", strings.Join(members, ","), "--quota-backend-bytes", fmt.Sprint(int64(etcdQuota)))
		if err != nil {
			return nil, err
		}
	}
	e := etcd{addrs: addrs}
	e.anyMember, err = dialEtcd(addrs...)
	if err != nil {
		return nil, err
	}
	groups, err := e.groups(ctx)
	if err == nil {
		e.client, err = dialEtcd(addrs[groups[0].leader])
	}
	if err != nil {
		return nil, errors.Join(err, e.anyMember.Close())
	}
	return e, nil
}

func dialEtcd(addrs ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: addrs, Logger: zap.NewNop()})
}

// etcd is an etcd cluster as a client and a bench.Batcher.
type etcd struct {
	// client talks to the leader, since a follower would only pass each call on.
	client, anyMember *clientv3.Client
	addrs             []string
}

func (e etcd) Close() error { return errors.Join(e.client.Close(), e.anyMember.Close()) }

// groups waits until every member serves and knows a leader.
func (e etcd) groups(ctx context.Context) ([]group, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		g := group{leader: -1, key: []byte{0}}
		ready := 0
		for i, addr := range e.addrs {
			if status, err := e.anyMember.Status(ctx, addr); err == nil && status.Leader != 0 {
				ready++
				if status.Leader == status.Header.MemberId {
					g.leader = i
					g.term = status.RaftTerm
				}
			}
		}
		if ready == len(e.addrs) && g.leader >= 0 {
			return []group{g}, nil
		}
	}
	return nil, fmt.Errorf("the members did not all have a leader after %v", startTimeout)
}

// putAfterCrash gives up on each attempt soon. A put that a follower has passed to
// the dead leader is lost, and etcd would take seven seconds to say so.
func (e etcd) putAfterCrash(ctx context.Context, key []byte) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		_, err := e.anyMember.Put(attempt, string(key), "")
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
}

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

func (e etcd) GetBatch(ctx context.Context, keys [][]byte) ([][]byte, error) {
	gets := make([]clientv3.Op, len(keys))
	for i, key := range keys {
		gets[i] = clientv3.OpGet(string(key))
	}
	response, err := e.client.Txn(ctx).Then(gets...).Commit()
	if err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	for i, r := range response.Responses {
		if found := r.GetResponseRange().Kvs; len(found) > 0 {
			values[i] = found[0].Value
		}
	}
	return values, nil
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
			total, err = strconv.ParseInt(string(response.Kvs[0].Value), 10, 64)
			if err != nil {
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

// Modify fetches the keys in one request, and commits in a second.
func (e etcd) Modify(ctx context.Context, keys [][]byte, change func(values [][]byte) error) error {
	names, values := make([]string, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		names[i] = string(key)
	}
	_, err := concurrency.NewSTM(e.client, func(tx concurrency.STM) error {
		for i, name := range names {
			values[i] = []byte(tx.Get(name))
		}
		if err := change(values); err != nil {
			return err
		}
		for i, name := range names {
			tx.Put(name, string(values[i]))
		}
		return nil
	}, concurrency.WithIsolation(concurrency.Serializable), concurrency.WithPrefetch(names...), concurrency.WithAbortContext(ctx))
	return err
}

// Scan has an end and no limit: given a limit, etcd still counts every key up to the end.
func (e etcd) Scan(ctx context.Context, from, to []byte) (int, error) {
	response, err := e.client.Get(ctx, string(from), clientv3.WithRange(string(to)))
	if err != nil {
		return 0, err
	}
	return len(response.Kvs), nil
}
