package shardd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/shardd/shardd/rpc"
)

// listen opens the node's own port, and returns the address that others are to use for it.
func listen(c Config) (listener *net.TCPListener, advertise string, err error) {
	addr, tcp, err := c.resolve("listening", c.Listen)
	if err != nil {
		return nil, "", err
	}
	if c.Advertise != "" {
		advertise, err = oneAddr("advertised", c.Advertise)
		if err != nil {
			return nil, "", err
		}
	} else if tcp.IP == nil || tcp.IP.IsUnspecified() {
		return nil, "", fmt.Errorf("others cannot connect to %s; say where they can with --advertise HOST:PORT", addr)
	}
	listener, err = bind(addr, tcp, "--listen")
	if err != nil {
		return nil, "", err
	}
	if tcp.Port == 0 {
		addr = listener.Addr().String()
	}
	return listener, cmp.Or(advertise, addr), nil
}

// resolve checks an address for the node to listen on, and returns it as text and resolved. The
// role names the address in errors.
func (c Config) resolve(role, text string) (addr string, tcp *net.TCPAddr, err error) {
	addr, err = oneAddr(role, text)
	if err != nil {
		return "", nil, err
	}
	tcp, err = net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return "", nil, fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	return addr, tcp, c.checkExposure(addr, tcp.IP)
}

// bind listens on a port. If that is in use, the error names the flag that chooses another.
func bind(addr string, tcp *net.TCPAddr, flag string) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", tcp)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: the port is in use; stop what is using it, or choose another with %s (%w)", addr, flag, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", addr, err)
	}
	return listener, nil
}

func oneAddr(role, text string) (string, error) {
	addrs, err := rpc.ParseAddrs(text)
	if err == nil && len(addrs) != 1 {
		err = fmt.Errorf("%q is not one HOST:PORT", text)
	}
	if err != nil {
		return "", fmt.Errorf("%s address: %w", role, err)
	}
	return addrs[0], nil
}
