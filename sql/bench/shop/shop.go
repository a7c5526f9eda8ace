// Package shop is a shop's tables and thirty ordinary queries of them. Its tests check how many
// rows each query reads, and its benchmark times each beside MySQL.
//
// It starts no goroutine, and its tables and queries are only read.
package shop

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"time"
)

// For each customer there are five orders, and for each order three items.
const (
	ordersPerCustomer = 5
	itemsPerOrder     = 3
)

// These stay the same as the shop grows, so that a selective query has the same amount to find.
const (
	categories          = 20
	customersPerCity    = 40
	customersPerProduct = 10
	pendingOrders       = 100
	betweenOrders       = 15 * time.Minute
)

var opening = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

var tables = []string{
	`CREATE TABLE categories (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL)`,
	`CREATE TABLE products (id INT PRIMARY KEY, category_id INT NOT NULL, name VARCHAR(60) NOT NULL, price DECIMAL(8,2) NOT NULL,
		KEY by_category (category_id), KEY by_price (price))`,
	`CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(80) NOT NULL, name VARCHAR(60) NOT NULL, city VARCHAR(40) NOT NULL,
		referrer_id INT, UNIQUE KEY by_email (email), KEY by_city (city), KEY by_referrer (referrer_id))`,
	`CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT NOT NULL, status VARCHAR(12) NOT NULL, placed DATETIME NOT NULL,
		total DECIMAL(10,2) NOT NULL, KEY by_customer (customer_id), KEY by_status (status), KEY by_placed (placed))`,
	`CREATE TABLE items (id INT PRIMARY KEY, order_id INT NOT NULL, product_id INT NOT NULL, quantity INT NOT NULL,
		price DECIMAL(8,2) NOT NULL, KEY by_order (order_id), KEY by_product (product_id))`,
}

// Analyze collects the statistics of all tables.
const Analyze = "ANALYZE TABLE categories, products, customers, orders, items"

// Load yields the statements that make and fill a shop of at least a thousand customers.
func Load(customers int) iter.Seq[string] {
	r := rand.New(rand.NewPCG(1, 2))
	products, orders := customers/customersPerProduct, customers*ordersPerCustomer
	price := func() string { return fmt.Sprintf("%d.%02d", 1+r.IntN(200), r.IntN(100)) }
	contents := []struct {
		table string
		rows  int
		row   func(id int) string
	}{
		{"categories", categories, func(id int) string { return fmt.Sprintf("'category %d'", id) }},
		{"products", products, func(id int) string { return fmt.Sprintf("%d, 'product %d', %s", 1+id%categories, id, price()) }},
		{"customers", customers, func(id int) string {
			referrer := "NULL"
			if id%4 == 0 {
				referrer = fmt.Sprint(1 + r.IntN(customers))
			}
			return fmt.Sprintf("'c%07d@example.com', 'customer %[1]d', 'city %d', %s", id, r.IntN(customers/customersPerCity), referrer)
		}},
		{"orders", orders, func(id int) string {
			status := "shipped"
			if id > orders-pendingOrders {
				status = "pending"
			} else if id%10 == 0 {
				status = "returned"
			}
			placed := opening.Add(time.Duration(id) * betweenOrders).Format(time.DateTime)
			return fmt.Sprintf("%d, '%s', '%s', %s", 1+r.IntN(customers), status, placed, price())
		}},
		{"items", orders * itemsPerOrder, func(id int) string {
			return fmt.Sprintf("%d, %d, %d, %s", 1+(id-1)/itemsPerOrder, 1+r.IntN(products), 1+r.IntN(4), price())
		}},
	}
	return func(yield func(string) bool) {
		const rowsPerInsert = 2000
		for at, c := range contents {
			if !yield(tables[at]) {
				return
			}
			for first := 1; first <= c.rows; first += rowsPerInsert {
				var rows []string
				for id := first; id <= min(first+rowsPerInsert-1, c.rows); id++ {
					rows = append(rows, fmt.Sprintf("(%d, %s)", id, c.row(id)))
				}
				if !yield("INSERT INTO " + c.table + " VALUES " + strings.Join(rows, ", ")) {
					return
				}
			}
		}
	}
}

// Query is one whose result, with its order, the data determines.
type Query struct {
	Name string
	// MostRead bounds the rows that it needs to read, however large the shop is. It is zero for a report on all rows.
	MostRead int
	SQL      string
}

// Queries is the thirty queries.
var Queries = []Query{
	{"customer by ID", 1, `SELECT * FROM customers WHERE id = 77`},
	{"customer by email", 1, `SELECT * FROM customers WHERE email = 'c0000077@example.com'`},
	{"email prefix", 20, `SELECT id FROM customers WHERE email LIKE 'c000007%' ORDER BY email`},
	{"list of IDs", 5, `SELECT * FROM orders WHERE id IN (5, 500, 1500, 2500, 4500) ORDER BY id`},
	{"orders of a customer", 20, `SELECT * FROM orders WHERE customer_id = 77 ORDER BY placed DESC`},
	{"orders of some customers", 80, `SELECT id FROM orders WHERE customer_id IN (7, 77, 177, 277, 377, 477, 577, 677) ORDER BY id`},
	{"three tables from a customer", 80, `SELECT o.id, i.id, i.price FROM customers c JOIN orders o ON o.customer_id = c.id
		JOIN items i ON i.order_id = o.id WHERE c.id = 77 ORDER BY i.id`},
	{"five tables from an order", 20, `SELECT c.name, p.name, g.name, i.quantity FROM categories g JOIN products p ON p.category_id = g.id
		JOIN items i ON i.product_id = p.id JOIN orders o ON o.id = i.order_id JOIN customers c ON c.id = o.customer_id WHERE o.id = 4321 ORDER BY i.id`},
	{"buyers of a product", 700, `SELECT DISTINCT c.id FROM customers c JOIN orders o ON o.customer_id = c.id
		JOIN items i ON i.order_id = o.id WHERE i.product_id = 42 ORDER BY c.id`},
	{"sales in a city", 1500, `SELECT COUNT(*), SUM(i.price * i.quantity) FROM items i JOIN orders o ON o.id = i.order_id
		JOIN customers c ON c.id = o.customer_id WHERE c.city = 'city 7'`},
	{"left join with counts", 500, `SELECT c.id, COUNT(o.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id
		WHERE c.city = 'city 7' GROUP BY c.id ORDER BY c.id`},
	{"self join", 150, `SELECT c.id, r.name FROM customers c LEFT JOIN customers r ON r.id = c.referrer_id WHERE c.city = 'city 3' ORDER BY c.id`},
	{"latest orders", 20, `SELECT * FROM orders ORDER BY placed DESC LIMIT 20`},
	{"latest through a filter", 40, `SELECT * FROM orders WHERE total > 20 ORDER BY placed DESC, id DESC LIMIT 20`},
	{"latest through a join", 40, `SELECT o.id, c.name FROM customers c JOIN orders o ON o.customer_id = c.id ORDER BY o.placed DESC LIMIT 20`},
	{"latest of a status", 200, `SELECT id FROM orders WHERE status = 'returned' ORDER BY id DESC LIMIT 10`},
	{"next page by key", 20, `SELECT * FROM orders WHERE id > 3000 ORDER BY id LIMIT 20`},
	{"page by offset", 520, `SELECT id, name FROM customers ORDER BY id LIMIT 20 OFFSET 500`},
	{"least and greatest", 3, `SELECT MIN(placed), MAX(placed), MAX(id) FROM orders`},
	{"either of two indexes", 20, `SELECT id FROM orders WHERE customer_id = 77 OR placed = '2020-01-02 00:00:00' ORDER BY id`},
	{"the rare status or a long period", 100, `SELECT COUNT(*) FROM orders WHERE status = 'pending' AND placed > '2020-01-05'`},
	{"the usual status or one day", 100, `SELECT COUNT(*), SUM(total) FROM orders WHERE status = 'shipped' AND placed >= '2020-01-10' AND placed < '2020-01-11'`},
	{"best sellers of a day", 700, `SELECT p.name, SUM(i.quantity) AS sold FROM products p JOIN items i ON i.product_id = p.id JOIN orders o ON o.id = i.order_id
		WHERE o.placed >= '2020-01-10' AND o.placed < '2020-01-11' GROUP BY p.id ORDER BY sold DESC, p.id LIMIT 10`},
	{"IN a subquery", 200, `SELECT name FROM customers WHERE id IN (SELECT customer_id FROM orders WHERE status = 'pending') ORDER BY id`},
	{"EXISTS", 400, `SELECT c.id FROM customers c WHERE c.city = 'city 7'
		AND EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id AND o.total > 150) ORDER BY c.id`},
	{"a subquery for each row", 200, `SELECT c.id, (SELECT MAX(o.placed) FROM orders o WHERE o.customer_id = c.id) FROM customers c ORDER BY c.id LIMIT 20`},
	{"running total", 20, `SELECT id, SUM(total) OVER (ORDER BY placed) FROM orders WHERE customer_id = 77 ORDER BY id`},
	{"sales by month", 0, `SELECT YEAR(placed) AS y, MONTH(placed) AS m, COUNT(*), SUM(total) FROM orders GROUP BY y, m ORDER BY y, m`},
	{"customers without orders", 0, `SELECT COUNT(*) FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.id)`},
	{"sales by category", 0, `SELECT g.name, SUM(i.price * i.quantity) FROM items i JOIN products p ON p.id = i.product_id
		JOIN categories g ON g.id = p.category_id GROUP BY g.id ORDER BY g.id`},
}
