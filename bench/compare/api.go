package main

import (
	"context"
	"errors"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shardd/shardd/bench"
	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/proto/shardd/v1/sharddv1connect"
)

// publicAPI is a client whose puts go through shardd's public API, to each node in turn. It uses
// the gRPC library that etcd's client does.
type publicAPI struct {
	shardd
	conns []*grpc.ClientConn
	turn  *atomic.Uint64
}

func dialPublicAPI(s shardd) (publicAPI, error) {
	a := publicAPI{shardd: s, turn: new(atomic.Uint64)}
	for _, addr := range s.apiAddrs {
		conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			return a, errors.Join(err, a.disconnect())
		}
		a.conns = append(a.conns, conn)
	}
	return a, nil
}

func (a publicAPI) disconnect() (err error) {
	for _, conn := range a.conns {
		err = errors.Join(err, conn.Close())
	}
	return err
}

func (a publicAPI) Put(ctx context.Context, key, value []byte) error {
	conn := a.conns[a.turn.Add(1)%uint64(len(a.conns))]
	return conn.Invoke(ctx, sharddv1connect.KVPutProcedure, &pb.PutRequest{Key: key, Value: value}, &pb.PutResponse{})
}

// runThroughAPI runs a phase of puts through the public API.
func (r *rig) runThroughAPI(ctx context.Context, t trial) (sample, error) {
	store, err := dialPublicAPI(r.db.(shardd))
	if err != nil {
		return sample{}, err
	}
	defer func() { _ = store.disconnect() }()
	r.driver, err = bench.NewDriver(store, t.dataset(), r.progress)
	if err != nil {
		return sample{}, err
	}
	return r.run(ctx, t.Phase)
}

func (s scale) apiRow() row {
	plain := s.standard(bench.Put, standardCallers)
	public := plain
	public.API = true
	return row{"api", "Puts through the public API", []trial{public, plain.onEtcd()}, ratio(1, etcdName, 1.5)}
}
