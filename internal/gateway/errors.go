package gateway

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	"github.com/shardd/shardd/router"
)

// ReasonHeader is the metadata that names the router's error. Several of those share a status
// code, and a client's own library makes some of the same codes.
const ReasonHeader = "Shardd-Error"

// errorKinds is searched in order, since an error can match several.
var errorKinds = []struct {
	err    error
	code   connect.Code
	reason string
}{
	// This must never be UNAVAILABLE, which clients and proxies retry.
	{router.ErrUnknownOutcome, connect.CodeUnknown, "UNKNOWN_OUTCOME"},
	{router.ErrNotFound, connect.CodeNotFound, "NOT_FOUND"},
	{router.ErrExists, connect.CodeAlreadyExists, "EXISTS"},
	{router.ErrDeadlock, connect.CodeAborted, "DEADLOCK"},
	{router.ErrLocked, connect.CodeAborted, "LOCKED"},
	{router.ErrConflict, connect.CodeAborted, "CONFLICT"},
	{router.ErrTooOld, connect.CodeOutOfRange, "TOO_OLD"},
	{router.ErrBadCursor, connect.CodeInvalidArgument, "BAD_CURSOR"},
	{router.ErrInvalid, connect.CodeInvalidArgument, "INVALID"},
	{router.ErrTooLarge, connect.CodeResourceExhausted, "TOO_LARGE"},
	{router.ErrDiskFull, connect.CodeResourceExhausted, "DISK_FULL"},
	{router.ErrRefused, connect.CodeFailedPrecondition, "REFUSED"},
	{ErrForbidden, connect.CodePermissionDenied, "FORBIDDEN"},
	{router.ErrUnavailable, connect.CodeUnavailable, "UNAVAILABLE"},
	{router.ErrClosed, connect.CodeUnavailable, "UNAVAILABLE"},
	{context.Canceled, connect.CodeUnavailable, "UNAVAILABLE"},
	{context.DeadlineExceeded, connect.CodeUnavailable, "UNAVAILABLE"},
}

// translate gives an error its status code and its reason.
func translate(err error) error {
	if err == nil {
		return nil
	}
	if _, translated := errors.AsType[*connect.Error](err); translated {
		return err
	}
	for _, kind := range errorKinds {
		if errors.Is(err, kind.err) {
			// Only the text is kept, so that the library cannot go by a context's error that is wrapped inside.
			status := connect.NewError(kind.code, errors.New(err.Error()))
			status.Meta().Set(ReasonHeader, kind.reason)
			return status
		}
	}
	return connect.NewError(connect.CodeInternal, err)
}
