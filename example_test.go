package shardd_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/shardd/shardd"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "shardd")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	ctx := context.Background()
	db, err := shardd.Open(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = db.Close() }()

	if err := db.Put(ctx, []byte("greeting"), []byte("hello")); err != nil {
		log.Fatal(err)
	}
	if _, err := db.Increment(ctx, []byte("visits"), 3); err != nil {
		log.Fatal(err)
	}
	for pair, err := range db.Scan(ctx, nil, nil) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s = %s\n", pair.Key, pair.Value)
	}
	// Output:
	// greeting = hello
	// visits = 3
}
