package txn

import (
	"context"
	"sync"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
)

// idBlock is how many IDs a frontend takes at once.
const idBlock = 1024

// idAllocator hands out the IDs of one block after another. It is safe for concurrent use.
type idAllocator struct {
	mu        sync.Mutex
	last, end uint64
}

func (a *idAllocator) next(ctx context.Context, db *router.DB) (uint64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last == a.end {
		end, err := db.Increment(ctx, catalog.IDsKey, idBlock)
		if err != nil {
			return 0, err
		}
		a.last, a.end = uint64(end)-idBlock, uint64(end)
	}
	a.last++
	return catalog.FirstTable + a.last - 1, nil
}
