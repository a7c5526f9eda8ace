package rpc

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/shardd/shardd/internal/base/kv"
)

// DefaultAddr is where a node listens, and a client looks, unless told otherwise.
const DefaultAddr = "127.0.0.1:7400"

// ParseAddrs returns the distinct HOST:PORT addresses in lists that are separated
// by commas or spaces.
func ParseAddrs(lists ...string) ([]string, error) {
	var addrs []string
	for _, addr := range strings.Fields(strings.ReplaceAll(strings.Join(lists, " "), ",", " ")) {
		_, port, err := net.SplitHostPort(addr)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %q is not an address; write HOST:PORT, as in %s", kv.ErrInvalid, addr, DefaultAddr)
		}
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}
