package txn

import (
	"cmp"
	"context"
	"strconv"

	"github.com/shardd/shardd/sql/internal/catalog"
)

// Counters is a transaction's use of the numbers that are kept outside it: AUTO_INCREMENT values,
// and the IDs of tables and of rows.
type Counters struct {
	t *Txn
	// inUse has the counters of the statement that is running.
	inUse map[catalog.TableID]*Counter
}

// Of returns the AUTO_INCREMENT counter of a table.
func (c *Counters) Of(table catalog.TableID) *Counter {
	if counter := c.inUse[table]; counter != nil {
		return counter
	}
	counter := &Counter{t: c.t, key: table.CounterKey()}
	if definitions := c.t.Loaded(); definitions != nil && !c.t.changesCatalog() {
		counter.table = definitions.TableByID(table)
		counter.reserved = c.t.store.floors.get(counter.table)
	}
	if c.inUse == nil {
		c.inUse = map[catalog.TableID]*Counter{}
	}
	c.inUse[table] = counter
	return counter
}

// publish raises the stored counters to the values that the statement has given to rows.
func (c *Counters) publish(ctx context.Context) (err error) {
	for _, counter := range c.inUse {
		err = cmp.Or(err, counter.publish(ctx))
	}
	return err
}

// Last returns the last value of each of some tables' counters.
func (c *Counters) Last(ctx context.Context, tables []catalog.TableID) (map[catalog.TableID]uint64, error) {
	last, keys := map[catalog.TableID]uint64{}, make([][]byte, len(tables))
	for i, table := range tables {
		keys[i] = table.CounterKey()
	}
	values, err := c.t.store.db.GetMany(ctx, keys)
	for i := 0; err == nil && i < len(values); i++ {
		if values[i] != nil {
			last[tables[i]], err = strconv.ParseUint(string(values[i]), 10, 64)
		}
	}
	return last, c.t.Fail(err)
}

// NewTableID returns an ID that no table has had. It does not come from the frontend's block,
// which the counter would hand out again if a backup had been restored since it was taken.
func (c *Counters) NewTableID(ctx context.Context) (uint64, error) {
	end, err := c.t.store.db.Increment(ctx, catalog.IDsKey, 1)
	return catalog.FirstTable + uint64(end) - 1, c.t.Fail(err)
}

// NewRowID returns a number that no frontend has had or will have.
func (c *Counters) NewRowID(ctx context.Context) (uint64, error) {
	id, err := c.t.store.ids.next(ctx, c.t.store.db)
	return id, c.t.Fail(err)
}
