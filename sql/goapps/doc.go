// Package goapps tests that GORM and golang-migrate work on a MySQL server. It is a module of its
// own, so that shardsql does not depend on them. TestApplications in cmd/shardsql runs its
// tests, each with an empty database that the environment names.
//
// The tests share no state but the server.
package goapps
