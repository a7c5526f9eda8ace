// Package fdlimit keeps a node within its limit on file descriptors. Each use gets a share,
// so that no number of connections leaves the engine, a peer or an operator without one.
package fdlimit

import "fmt"

// Least is the lowest limit under which a node listens.
const Least = 256

// maxEngineFiles is enough for the tables and blob files of some 200 GB. A read of a file that is
// not open must open it and read its footer first.
const maxEngineFiles = 1 << 16

// Plan divides the descriptor limit among its uses. The remainder is for peers and operators,
// and for the files that the engine is writing or has open outside its cache.
type Plan struct {
	// EngineFiles is the size of the engine's cache of open files.
	EngineFiles int
	// Clients is how many streams clients may have.
	Clients int
	// Pending is the limit of each port's Listener.
	Pending int
	// APIClients is how many connections the public API may have.
	APIClients int
}

// Divide makes a Plan for a limit, such as the result of Limit. The other shares are capped, so
// clients get all the extra descriptors of a high limit.
func Divide(limit int) Plan {
	p := Plan{EngineFiles: min(limit/16*3, maxEngineFiles), Pending: min(limit/8, 1024)}
	const ports = 2
	reserve := min(max(limit/4, 96), 4096)
	p.Clients = limit - p.EngineFiles - ports*p.Pending - reserve
	return p
}

// WithAPI returns the plan of a node that has a port for the public API too. That port's pending
// connections come out of the clients' share, and it gets half of the rest.
func (p Plan) WithAPI() Plan {
	p.Clients -= p.Pending
	p.APIClients = p.Clients / 2
	p.Clients -= p.APIClients
	return p
}

// Check refuses a limit that is too low for a node that listens.
func Check(limit int) error {
	if limit < Least {
		return fmt.Errorf("the process may have %d file descriptors, and a node needs at least %d; raise the limit (ulimit -n, LimitNOFILE)", limit, Least)
	}
	return nil
}
