package memory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

const mib = 1 << 20

func TestStatementsShareThePool(t *testing.T) {
	pool := memory.NewPool(20 * mib)
	first, endFirst := pool.Open(t.Context())
	second, endSecond := pool.Open(t.Context())
	defer endSecond()

	var sort, join, small memory.Hold
	require.NoError(t, sort.Grow(first, 6*mib))
	require.NoError(t, join.Grow(first, 4*mib))
	require.True(t, sqlerr.OutOfMemory.Is(join.Grow(first, mib)))
	require.NoError(t, small.Grow(second, mib-1), "a small statement runs though the pool is empty")
	require.True(t, sqlerr.OutOfMemory.Is(small.Grow(second, 6*mib)))

	sort.Release()
	require.NoError(t, small.Grow(second, 6*mib))
	require.True(t, sqlerr.OutOfMemory.Is(small.Grow(second, 4*mib)))
	endFirst()
	require.NoError(t, small.Grow(second, 4*mib))
}
