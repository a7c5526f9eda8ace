package router

import (
	"bytes"
	"context"

	"github.com/shardd/shardd/internal/client"
)

// GetOption configures DB.Get.
type GetOption uint8

const stale GetOption = 1

// Stale lets any one replica answer a Get, so that it works without a majority. The value is one
// that was committed, but it may be out of date by any amount, and older than what an earlier
// call returned. The leader is asked first, if it is known and seems to be up.
func Stale() GetOption { return stale }

func getStale(ctx context.Context, c *client.Client, key []byte) ([]byte, error) {
	value, err := client.GetStale(ctx, c, key)
	if err == nil && value == nil {
		return nil, notFound(bytes.Clone(key))
	}
	return value, err
}
