// This is the Go service of test_services.py, which says what it does.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"sync/atomic"

	"idmint"

	_ "github.com/jackc/pgx/v5/stdlib"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, db := context.Background(), must(sql.Open("pgx", os.Getenv("DATABASE_URL")))
	db.SetMaxIdleConns(3)
	ids, numbers := must(idmint.Open("snowflake")), must(idmint.Open("number"))
	invoices, events := must(idmint.Open("invoice")), must(idmint.Open("uuid7"))

	var rows atomic.Int64
	var isStopping atomic.Bool
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() {
			for !isStopping.Load() {
				tenant := fmt.Sprint(rows.Add(1) % 5)
				must(db.Exec("INSERT INTO orders VALUES ('go', $1, $2, $3, $4, $5)", must(ids.Next(ctx)), tenant,
					must(numbers.NextFor(ctx, tenant)), must(invoices.NextText(ctx)), must(events.NextUUID(ctx))))
			}
		})
	}
	must(io.ReadAll(os.Stdin))
	isStopping.Store(true)
	workers.Wait()
	fmt.Println(rows.Load())
}
