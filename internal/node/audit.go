package node

import (
	"context"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/rpc"
)

// auditedCommand is an administrative command, under the name that the shardd command gives it.
type auditedCommand struct {
	name string
	// arguments describes a request's body. It reports false for a request that is not to be logged.
	arguments func(body []byte) (text []slog.Attr, log bool)
}

var auditedCommands = func() (table [256]*auditedCommand) {
	audit(&table, api.Init, "init", func(q api.InitRequest) slog.Attr { return slog.Int("replicas", q.Replicas) })
	audit(&table, api.Set, "settings", func(q api.Setting) slog.Attr { return slog.String("setting", kv.Quote([]byte(q.Name+"="+q.Value))) })
	audit(&table, api.Split, "split", func(q api.SplitRequest) slog.Attr { return slog.String("key", kv.Quote(q.Key)) })
	audit(&table, api.Merge, "merge", func(key []byte) slog.Attr { return slog.String("key", kv.Quote(key)) })
	audit(&table, api.Transfer, "transfer", func(q api.TransferRequest) slog.Attr { return slog.Any("to", q.To) })
	audit(&table, api.ReleaseHold, "holds release", func(name string) slog.Attr { return slog.String("hold", kv.Quote([]byte(name))) })
	audit(&table, api.Checksum, "check", func(api.None) slog.Attr { return slog.Attr{} })
	audit(&table, api.UnsafeRecover, "recover", func(api.UnsafeRecoverRequest) slog.Attr { return slog.Attr{} })
	table[api.Fence.Op] = &auditedCommand{"recover", decoding(func(q api.FenceRequest) ([]slog.Attr, bool) {
		return []slog.Attr{slog.Any("fence", q.Nodes)}, !q.DryRun
	})}
	table[api.Decommission.Op] = &auditedCommand{"decommission", decoding(func(q api.DecommissionRequest) ([]slog.Attr, bool) {
		return []slog.Attr{slog.Any("target", q.Node), slog.Bool("cancel", q.Cancel)}, q.Start || q.Cancel
	})}
	return table
}()

// deleteSpan is the one write that is logged, since a single one can remove all of the data.
var deleteSpan = &auditedCommand{"delete", func(body []byte) ([]slog.Attr, bool) {
	r := wire.NewReader(body)
	w := kv.ReadWrite(r)
	return []slog.Attr{slog.String("keys", kv.Span{Start: w.Key, End: w.Value}.String())}, r.Err() == nil
}}

// audit enters a method of which every call is logged.
func audit[Q, R any](table *[256]*auditedCommand, m api.Method[Q, R], name string, describe func(Q) slog.Attr) {
	table[m.Op] = &auditedCommand{name, decoding(func(q Q) ([]slog.Attr, bool) { return []slog.Attr{describe(q)}, true })}
}

func decoding[Q any](describe func(Q) ([]slog.Attr, bool)) func([]byte) ([]slog.Attr, bool) {
	return func(body []byte) ([]slog.Attr, bool) {
		var q Q
		if wire.Unmarshal(body, &q) != nil {
			return nil, false
		}
		return describe(q)
	}
}

// auditedCommandOf returns nil for a request that is no administrative command. Every request
// passes through it, so it decodes nothing.
func auditedCommandOf(q *api.Request) *auditedCommand {
	if q.Op == api.OpWrite && len(q.Body) > 0 && kv.WriteKind(q.Body[0]) == kv.DeleteRange {
		return deleteSpan
	}
	return auditedCommands[q.Op]
}

// logWhenAnswered logs a call with its sender and its outcome, unless it is only sent elsewhere.
func (c *auditedCommand) logWhenAnswered(log *slog.Logger, call *rpc.Call) {
	if call.Check() != nil {
		return
	}
	arguments, wanted := c.arguments(call.Body)
	if !wanted {
		return
	}
	attrs := append([]slog.Attr{slog.String("command", c.name)}, arguments...)
	if call.Range > kv.SystemRange {
		attrs = append(attrs, slog.Uint64("range", uint64(call.Range)))
	}
	caller := call.Caller()
	attrs = append(attrs, slog.String("client", caller.Name()))
	if caller.Addr != "" {
		attrs = append(attrs, slog.String("from", caller.Addr))
	}
	if caller.Certificate != "" {
		attrs = append(attrs, slog.String("certificate", caller.Certificate))
	}
	call.OnReply(func(response api.Response) {
		outcome := "done"
		switch err := response.Err(); {
		case err != nil:
			outcome = err.Error()
		case response.Code == api.Unknown:
			outcome = "unknown"
		case response.Code != api.OK:
			return
		}
		log.LogAttrs(context.Background(), slog.LevelInfo, "administrative command", append(attrs, slog.String("outcome", outcome))...)
	})
}
