package replica

import (
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/rpc"
)

// refuser answers the requests that are not served.
type refuser struct {
	index *index
	nodes *rpc.NodeDirectory
}

// refuse answers a request with an error. If trying again may help, it adds what this
// node knows of the route.
func (f *refuser) refuse(q request, err error) {
	if response, final := api.Final(err); final {
		q.Reply(response)
		return
	}
	hint := api.Hint{Reason: err.Error(), Routes: f.routes(q)}
	hint.Addresses = f.nodes.Addresses(hint.Routes)
	code := api.Redirect
	if errors.Is(err, errInDoubt) {
		code = api.Unknown
	}
	q.Reply(hint.Response(code))
}

// routes returns those of the range that a request names, and of the one that holds its key.
func (f *refuser) routes(q request) (routes []api.Route) {
	named := f.index.byID[q.Range]
	if named != nil {
		routes = append(routes, named.route())
	}
	if q.Range == kv.SystemRange {
		return append(routes, api.Route{Desc: f.nodes.System()})
	}
	if holder := f.index.holder(q.target); holder != nil && holder != named {
		routes = append(routes, holder.route())
	}
	return routes
}
