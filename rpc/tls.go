package rpc

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/certs"
)

// secure runs a client's TLS handshake, on the dialling goroutine. gRPC could do that, but it
// keeps only the text of a failure, which is not enough to give advice or to decide on a retry.
func secure(ctx context.Context, socket net.Conn, addr string, id *certs.Identity) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	host, _, _ := net.SplitHostPort(addr) // it has been dialled
	config := id.ClientConfig(cmp.Or(host, "localhost"))
	config.NextProtos = []string{"h2"}
	conn := tls.Client(socket, config)
	// In TLS 1.3 the server verifies the client's certificate after the client's handshake has
	// ended. So wait for its first bytes: either an alert, or gRPC's HTTP/2 settings.
	reader := bufio.NewReaderSize(conn, 16)
	if _, err := reader.Peek(1); err != nil {
		_ = socket.Close()
		if why, lasting := id.Explain(err); lasting {
			return nil, fmt.Errorf("%w: %s %s", api.ErrRefused, addr, why)
		}
		return nil, fmt.Errorf("no TLS handshake with %s: %w", addr, cmp.Or(ctx.Err(), err))
	}
	return peekedConn{conn, reader}, nil
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// wantsTLS reports whether addr answers a TLS handshake with a certificate. There is no other
// way to tell, since a TLS server closes a plaintext connection without a reply.
func wantsTLS(ctx context.Context, addr string) bool {
	trustingNobody := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "shardd"}}
	conn, err := trustingNobody.DialContext(ctx, "tcp", addr)
	if err == nil {
		_ = conn.Close()
	}
	_, shown := errors.AsType[*tls.CertificateVerificationError](err)
	return shown
}

// provedNode reports whether the caller of a server's stream showed a node's certificate.
func provedNode(ctx context.Context) bool {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return false
	}
	info, ok := caller.AuthInfo.(credentials.TLSInfo)
	return ok && certs.PeerIsNode(info.State)
}
