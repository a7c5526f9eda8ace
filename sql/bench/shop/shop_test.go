package shop_test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/bench/shop"
	"github.com/shardd/shardd/sql/internal/differential"
	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

var (
	customers = flag.Int("customers", 20_000, "the size of the benchmark's shop")
	nodes     = flag.Int("nodes", 3, "the size of the benchmark's cluster")
)

func open(t testing.TB, addr string, customers int) sqltest.Conn {
	c := sqltest.Dial(t, addr)
	c.Run("DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", "USE shop")
	for statement := range shop.Load(customers) {
		c.Run(statement)
	}
	c.Run(shop.Analyze)
	return c
}

var readCount = regexp.MustCompile(`read=(\d+)`)

// rowsRead runs a query, and returns how many rows it took from its tables, and its plan.
func rowsRead(t testing.TB, c sqltest.Conn, query string) (read int, plan string) {
	plan = c.Ask("EXPLAIN ANALYZE " + query)
	for _, count := range readCount.FindAllStringSubmatch(plan, -1) {
		n, err := strconv.Atoi(count[1])
		require.NoError(t, err)
		read += n
	}
	return read, plan
}

func TestQueriesReadOnlyWhatTheyNeed(t *testing.T) {
	if testing.Short() {
		t.Skip("it has one client, and so nothing for the race detector")
	}
	const customers, allRows = 1500, 1500 * (1 + 5 + 15)
	addr, _ := servetest.Start(t)
	c := open(t, addr, customers)
	for _, q := range shop.Queries {
		most := q.MostRead
		if most == 0 {
			most = allRows
		}
		read, plan := rowsRead(t, c, q.SQL)
		assert.True(t, read > 0 && read <= most, "%s read %d rows, and needs at most %d:\n%s", q.Name, read, most, plan)
	}

	// A subquery that runs far more often than was estimated turns to a hash table, and gives the
	// same rows with it. The first conditions look selective, and pass every row.
	const idle = "SELECT id FROM customers c WHERE id + 0 = id AND id * 1 = id AND NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id) ORDER BY id"
	_, plan := rowsRead(t, c, idle)
	assert.Contains(t, plan, "then hashed")
	c.Gives(c.Ask("SELECT id FROM customers WHERE id NOT IN (SELECT customer_id FROM orders) ORDER BY id"), idle)

	// A prepared statement chooses its index anew for each value.
	const ofStatus = "SELECT COUNT(*) FROM orders WHERE status = ? AND id > ?"
	for range 3 {
		c.Gives("100", ofStatus, "pending", 0)
		c.Gives("9", ofStatus, "shipped", 7390)
	}
}

// BenchmarkShop prints each query's median time beside MySQL's, and fails if their rows differ.
func BenchmarkShop(b *testing.B) {
	const times, floor = 20, 50 * time.Millisecond
	mysql := open(b, differential.MySQL(b), *customers)
	shardsql := open(b, servetest.StartCluster(b, *nodes), *customers)
	table, met := "| Query | MySQL | shardsql | Rows read |\n|---|--:|--:|--:|\n", 0
	for _, q := range shop.Queries {
		require.Equal(b, mysql.Ask(q.SQL), shardsql.Ask(q.SQL), q.Name)
		theirs, ours := medianTime(mysql, q.SQL), medianTime(shardsql, q.SQL)
		read, _ := rowsRead(b, shardsql, q.SQL)
		table += fmt.Sprintf("| %s | %.1f ms | %.1f ms | %d |\n", q.Name, theirs.Seconds()*1000, ours.Seconds()*1000, read)
		if ours < times*theirs || ours < floor {
			met++
		}
	}
	fmt.Printf("%s\n%d of %d take under %d times MySQL's time, or under %v.\n", table, met, len(shop.Queries), times, floor)
	for _, tables := range []int{20, 60} {
		fmt.Printf("Planning a join of %d tables takes %v.\n", tables, medianTime(shardsql, "EXPLAIN "+wideJoin(tables)))
	}
	mysql.Run("DROP DATABASE shop")
}

func medianTime(c sqltest.Conn, query string) time.Duration {
	times := make([]time.Duration, 5)
	for i := range times {
		began := time.Now()
		c.Ask(query)
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// wideJoin returns a join in which each table is linked to two before it.
func wideJoin(tables int) string {
	var query strings.Builder
	query.WriteString("SELECT COUNT(*) FROM orders t0")
	for n := 1; n < tables; n++ {
		fmt.Fprintf(&query, " JOIN orders t%d ON t%[1]d.id = t%d.customer_id AND t%[1]d.placed > t%[3]d.placed", n, n-1, n/2)
	}
	return query.String() + " WHERE t7.status = 'pending'"
}
