package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Workload names a kind of call, or a mix of them.
type Workload string

// The workloads of one kind of call. Each picks its keys uniformly.
const (
	Put       Workload = "put"
	Get       Workload = "get"
	CAS       Workload = "cas"
	Scan      Workload = "scan"
	Increment Workload = "increment"
)

// scanLength is how many pairs a scan fetches.
const scanLength = 100

// call makes one call, and fails unless the answer is the expected one.
type call func(*caller, context.Context) error

type definition struct {
	name Workload
	// reads is set if the dataset must have been loaded.
	reads bool
	call  call
	// before and after, if set, surround each phase and are not measured.
	before, after func(*Driver, context.Context, Phase) error
}

// definitions lists the workloads in the order in which they run. CAS must know every key's
// value, so it runs before the workloads whose callers share keys. Scan runs before those that
// add keys.
var definitions = []definition{
	{name: Put, call: (*caller).put},
	{name: Get, reads: true, call: (*caller).get},
	{name: CAS, reads: true, call: (*caller).compareAndSwap},
	{name: Scan, reads: true, call: (*caller).scan},
	{name: YCSBA, reads: true, call: mix(50, (*caller).readPopular, (*caller).updatePopular)},
	{name: YCSBB, reads: true, call: mix(95, (*caller).readPopular, (*caller).updatePopular)},
	{name: YCSBC, reads: true, call: (*caller).readPopular},
	{name: YCSBD, reads: true, call: mix(95, (*caller).readLatest, (*caller).insert)},
	{name: YCSBE, reads: true, call: mix(95, (*caller).scanPopular, (*caller).insert)},
	{name: YCSBF, reads: true, call: mix(50, (*caller).readPopular, (*caller).readAndUpdate)},
	{name: Increment, call: (*caller).increment},
	bank(100_000).definition(Bank),
	bank(100).definition(BankContended),
	tally(maxCallers).definition(Tally),
	tally(1).definition(TallyShared),
	{name: PutMany, call: (*caller).putMany, before: (*Driver).checkExtended},
}

// WorkloadNames lists the workloads for a help text.
func WorkloadNames() string {
	var names []string
	for _, d := range definitions {
		names = append(names, string(d.name))
	}
	return strings.Join(names, ", ")
}

// Fields returns the items of lists that are separated by commas or spaces.
func Fields(lists ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lists, ","), ",", " "))
}

// ParseWorkloads reads lists of names.
func ParseWorkloads(lists ...string) ([]Workload, error) {
	var workloads []Workload
	for _, name := range Fields(lists...) {
		d, err := Workload(strings.ToLower(name)).definition()
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, d.name)
	}
	return workloads, nil
}

// Order is the workload's place in the order in which one Driver must run them.
func (w Workload) Order() int {
	return slices.IndexFunc(definitions, func(d definition) bool { return d.name == w })
}

func (w Workload) definition() (definition, error) {
	i := w.Order()
	if i < 0 {
		return definition{}, fmt.Errorf("%q is not a workload; choose from %s", w, WorkloadNames())
	}
	return definitions[i], nil
}

// caller is the state of one goroutine of a phase. Its buffers are reused, so that
// making a call allocates nothing.
type caller struct {
	*Driver
	id, callers          int
	random               *rand.Rand
	key, end, old, value []byte
	keys, values         [][]byte
}

// ownKey picks one of the keys that only this caller writes, so that the driver knows every
// key's value. Callers share keys only if there are fewer keys than callers.
func (c *caller) ownKey() int {
	if c.callers > c.data.Keys {
		return c.random.IntN(c.data.Keys)
	}
	return c.id + c.callers*c.random.IntN((c.data.Keys-c.id+c.callers-1)/c.callers)
}

func (c *caller) put(ctx context.Context) error { return c.write(ctx, c.ownKey()) }

func (c *caller) write(ctx context.Context, i int) error {
	c.key = c.data.key(c.key, i)
	c.value = c.data.value(c.value, i, c.versions[i].Add(1))
	return c.store.Put(ctx, c.key, c.value)
}

func (c *caller) get(ctx context.Context) error {
	c.key = c.data.key(c.key, c.random.IntN(c.data.Keys))
	return c.read(ctx)
}

// read gets c.key.
func (c *caller) read(ctx context.Context) error {
	value, err := c.store.Get(ctx, c.key)
	if err == nil && len(value) != c.data.ValueSize {
		return fmt.Errorf("key %q holds %d bytes, not %d", c.key, len(value), c.data.ValueSize)
	}
	return err
}

func (c *caller) compareAndSwap(ctx context.Context) error {
	i := c.ownKey()
	version := c.versions[i].Add(1)
	c.key = c.data.key(c.key, i)
	c.old = c.data.value(c.old, i, version-1)
	c.value = c.data.value(c.value, i, version)
	swapped, err := c.store.CompareAndSwap(ctx, c.key, c.old, c.value)
	if err != nil || swapped {
		return err
	}
	// Perhaps an earlier write failed. Without the put, this key would fail for ever.
	return errors.Join(fmt.Errorf("key %q does not hold the value last written to it", c.key), c.store.Put(ctx, c.key, c.value))
}

func (c *caller) scan(ctx context.Context) error {
	i := c.random.IntN(c.data.Keys - scanLength + 1)
	c.key = c.data.key(c.key, i)
	c.end = c.data.key(c.end, i+scanLength)
	pairs, err := c.store.Scan(ctx, c.key, c.end)
	if err == nil && pairs != scanLength {
		return fmt.Errorf("the scan from %q found %d keys, not %d", c.key, pairs, scanLength)
	}
	return err
}

func (c *caller) increment(ctx context.Context) error {
	c.key = c.data.counter(c.key, c.random.IntN(c.data.Keys))
	_, err := c.store.Increment(ctx, c.key, 1)
	return err
}
