package goapps

import (
	"os"
	"testing"
)

// dsn returns the empty database of the environment, in the form of go-sql-driver.
func dsn(t *testing.T) string {
	if os.Getenv("DB_NAME") == "" {
		t.Skip("no database is named: TestApplications in cmd/shardsql runs this test")
	}
	return os.ExpandEnv("$DB_USER:$DB_PASSWORD@tcp($DB_HOST:$DB_PORT)/$DB_NAME?charset=utf8mb4&parseTime=true")
}
