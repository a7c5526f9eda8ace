package shardd

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

const (
	// probeTimeout is below the one second that health probes commonly wait, so that they
	// receive the reason for a failure.
	probeTimeout  = 900 * time.Millisecond
	watchInterval = time.Second
)

// probe returns what is wrong with a node, if anything. It runs only on the goroutine of an HTTP
// or gRPC health request, so an idle cluster stays idle.
type probe func(context.Context) error

func (p probe) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return p(ctx)
}

func (p probe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := p.run(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// healthService implements gRPC's standard health service. It knows only the unnamed service,
// which stands for the whole node.
type healthService struct {
	health.UnimplementedHealthServer
	ready probe
}

func (h healthService) state(ctx context.Context, service string) *health.HealthCheckResponse {
	switch {
	case service != "":
		return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVICE_UNKNOWN}
	case h.ready.run(ctx) != nil:
		return &health.HealthCheckResponse{Status: health.HealthCheckResponse_NOT_SERVING}
	default:
		return &health.HealthCheckResponse{Status: health.HealthCheckResponse_SERVING}
	}
}

func (h healthService) Check(ctx context.Context, q *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	if q.GetService() != "" {
		return nil, status.Error(codes.NotFound, "no such service; leave the name empty to ask about the node")
	}
	return h.state(ctx, ""), nil
}

func (h healthService) List(ctx context.Context, _ *health.HealthListRequest) (*health.HealthListResponse, error) {
	return &health.HealthListResponse{Statuses: map[string]*health.HealthCheckResponse{"": h.state(ctx, "")}}, nil
}

func (h healthService) Watch(q *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	var last *health.HealthCheckResponse
	for ctx := stream.Context(); ; {
		if now := h.state(ctx, q.GetService()); now.GetStatus() != last.GetStatus() {
			if err := stream.Send(now); err != nil {
				return err
			}
			last = now
		}
		select {
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		case <-time.After(watchInterval):
		}
	}
}
