package router_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connect returns a store that holds the given keys and values, and a function that removes it.
func connect(ctx context.Context, pairs ...string) (*router.DB, func()) {
	dir, err := os.MkdirTemp("", "shardd")
	check(err)
	db, err := shardd.Open(ctx, dir)
	check(err)
	for i := 0; i < len(pairs); i += 2 {
		check(db.Put(ctx, []byte(pairs[i]), []byte(pairs[i+1])))
	}
	return db, func() { check(errors.Join(db.Close(), os.RemoveAll(dir))) }
}

func ExampleDial() {
	dir, err := os.MkdirTemp("", "shardd")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	node, err := shardd.Start(shardd.Config{Dir: dir, Listen: "127.0.0.1:0"})
	check(err)
	defer func() { check(node.Close()) }()

	ctx := context.Background()
	db, err := router.Dial(ctx, []string{node.Addr()})
	check(err)
	defer func() { check(db.Close()) }()

	check(db.Put(ctx, []byte("greeting"), []byte("hello")))
	value, err := db.Get(ctx, []byte("greeting"))
	fmt.Println(string(value), err)
	_, err = db.Get(ctx, []byte("farewell"))
	fmt.Println(errors.Is(err, router.ErrNotFound))
	// Output:
	// hello <nil>
	// true
}

func ExampleDB_CompareAndSwap() {
	ctx := context.Background()
	db, remove := connect(ctx)
	defer remove()

	for _, name := range []string{"ann", "bob"} {
		won, err := db.CompareAndSwap(ctx, []byte("owner"), nil, []byte(name))
		check(err)
		fmt.Println(name, won)
	}
	// Output:
	// ann true
	// bob false
}

func ExampleDB_Scan() {
	ctx := context.Background()
	db, remove := connect(ctx, "log/1", "started", "log/2", "ran", "log/3", "stopped", "owner", "ann")
	defer remove()

	prefix := []byte("log/")
	for pair, err := range db.Scan(ctx, prefix, router.PrefixEnd(prefix), router.Reverse(), router.Limit(2)) {
		check(err)
		fmt.Printf("%s %s\n", pair.Key, pair.Value)
	}
	// Output:
	// log/3 stopped
	// log/2 ran
}

func ExampleDB_Update() {
	ctx := context.Background()
	db, remove := connect(ctx, "ann", "100", "bob", "0")
	defer remove()

	add := func(tx *router.Txn, account string, amount int) error {
		value, err := tx.Get(ctx, []byte(account))
		if err != nil {
			return err
		}
		balance, err := strconv.Atoi(string(value))
		if err != nil {
			return err
		}
		if balance+amount < 0 {
			return fmt.Errorf("%s has only %d", account, balance)
		}
		return tx.Put([]byte(account), []byte(strconv.Itoa(balance+amount)))
	}
	for range 2 {
		fmt.Println(db.Update(ctx, func(tx *router.Txn) error {
			if err := add(tx, "bob", 70); err != nil {
				return err
			}
			return add(tx, "ann", -70)
		}))
	}
	balances, err := db.GetMany(ctx, [][]byte{[]byte("ann"), []byte("bob")})
	check(err)
	fmt.Printf("%s\n", balances)
	// Output:
	// <nil>
	// ann has only 30
	// [30 70]
}

func ExampleDB_View() {
	ctx := context.Background()
	db, remove := connect(ctx, "current", "page/2", "page/2", "Welcome")
	defer remove()

	var page []byte // the function may run again, so use its result only afterwards
	check(db.View(ctx, func(tx *router.Txn) error {
		key, err := tx.Get(ctx, []byte("current"))
		if err == nil {
			page, err = tx.Get(ctx, key)
		}
		return err
	}))
	fmt.Printf("%s\n", page)
	// Output: Welcome
}

func ExampleDB_Begin() {
	ctx := context.Background()
	db, remove := connect(ctx, "stock", "1")
	defer remove()

	tx, err := db.Begin(ctx)
	check(err)
	defer func() { check(tx.Rollback()) }()
	stock, err := tx.Get(ctx, []byte("stock"))
	check(err)
	check(tx.Put([]byte("ordered"), stock))

	check(db.Put(ctx, []byte("stock"), []byte("0"))) // someone else is quicker
	fmt.Println(errors.Is(tx.Commit(ctx), router.ErrConflict))
	// Output: true
}

func ExampleDB_Snapshot() {
	ctx := context.Background()
	db, remove := connect(ctx, "colour", "red")
	defer remove()

	snapshot, err := db.Snapshot(ctx)
	check(err)
	defer snapshot.Close()
	check(db.DeleteRange(ctx, nil, nil))

	value, err := snapshot.Get(ctx, []byte("colour"))
	check(err)
	fmt.Printf("%s\n", value)
	// Output: red
}

func ExampleTxn_Insert() {
	ctx := context.Background()
	db, remove := connect(ctx, "user/ann", "1")
	defer remove()

	fmt.Println(db.Update(ctx, func(tx *router.Txn) error {
		return tx.Insert([]byte("user/ann"), []byte("2"))
	}))
	// Output: key exists: "user/ann"
}

func ExampleTxn_Savepoint() {
	ctx := context.Background()
	db, remove := connect(ctx)
	defer remove()

	check(db.Update(ctx, func(tx *router.Txn) error {
		check(tx.Put([]byte("kept"), nil))
		before := tx.Savepoint()
		check(tx.Put([]byte("undone"), nil))
		return tx.RollbackTo(before)
	}))
	for pair, err := range db.Scan(ctx, nil, nil) {
		check(err)
		fmt.Printf("%s\n", pair.Key)
	}
	// Output: kept
}
