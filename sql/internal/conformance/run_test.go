package conformance

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential"
)

// clients is the connections of a scenario, by the names that comments give them.
type clients struct {
	t     *testing.T
	addr  string
	conns map[string]*mysql.Conn
	made  []string // the databases
}

var (
	clientName    = regexp.MustCompile(`^\s*/\* client (\w+) \*/`)
	makesDatabase = regexp.MustCompile("(?i)^\\s*create (?:database|schema) (?:if not exists )?(`[^`]+`|\\w+)")
	parameter     = regexp.MustCompile(`\?|:\w+`)
	finalOrder    = regexp.MustCompile(`(?is)order\s+by(?:[^()]|\([^()]*\))*$`)
)

// open makes the database mydb, with the collation that the suites take for the default.
func open(t *testing.T, addr string) *clients {
	c := &clients{t: t, addr: addr, conns: map[string]*mysql.Conn{}}
	require.Nil(t, c.ask("CREATE DATABASE mydb COLLATE utf8mb4_0900_bin", nil).err)
	c.hangUp()
	return c
}

func (c *clients) conn(name string) *mysql.Conn {
	if c.conns[name] == nil {
		at := netip.MustParseAddrPort(c.addr)
		conn, err := mysql.Connect(c.t.Context(), &mysql.ConnParams{Host: at.Addr().String(), Port: int(at.Port()), Uname: "root", Charset: "utf8mb4"})
		require.NoError(c.t, err)
		_, err = conn.ExecuteFetch("SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin, innodb_lock_wait_timeout = 1, lock_wait_timeout = 1", 0, false)
		require.NoError(c.t, err)
		_, _ = conn.ExecuteFetch(differential.StopMySQLClock, 0, false) // shardsql refuses it, and has its clock stopped already.
		_, _ = conn.ExecuteFetch("USE mydb", 0, false)                  // It may not exist yet, or any more.
		c.conns[name] = conn
	}
	return c.conns[name]
}

func (c *clients) ask(query string, bindings map[string]ast.Expr) answer {
	if len(bindings) > 0 {
		position := 0
		query = parameter.ReplaceAllStringFunc(query, func(name string) string {
			if name == "?" {
				position++
				name = fmt.Sprint(":v", position)
			}
			if bound := bindings[name[1:]]; bound != nil {
				return ast.String(bound)
			}
			return name
		})
	}
	name := ""
	if named := clientName.FindStringSubmatch(query); named != nil {
		name = named[1]
	}
	result, err := c.conn(name).ExecuteFetch(query, math.MaxInt, true)
	failure, numbered := errors.AsType[*mysql.SQLError](err)
	require.True(c.t, err == nil || numbered && !mysql.IsConnErr(failure), "%s: %v", query, err)
	if made := makesDatabase.FindStringSubmatch(query); made != nil && err == nil {
		c.made = append(c.made, made[1])
	}
	return answer{result, failure, finalOrder.MatchString(query)}
}

func (c *clients) hangUp() {
	for name, conn := range c.conns {
		conn.Close()
		delete(c.conns, name)
	}
}

// close drops the databases that the scenario made.
func (c *clients) close() {
	c.hangUp()
	for _, database := range c.made {
		require.Nil(c.t, c.ask("SET foreign_key_checks = 0", nil).err)
		require.Nil(c.t, c.ask("DROP DATABASE IF EXISTS "+database, nil).err)
	}
	c.hangUp()
}

// all returns a scenario's setup, as steps that must succeed, and then its cases.
func (s scenario) all() (steps []step) {
	for _, query := range s.setup {
		steps = append(steps, step{query: query, unchecked: true})
	}
	return append(steps, s.steps...)
}

// run returns the answer to each of the steps that wanted accepts. It stops at a setup that fails,
// and at a refusal of what later steps may depend on.
func (c *clients) run(s scenario, wanted func(at int) bool) map[int]answer {
	answers := map[int]answer{}
	if !slices.ContainsFunc(s.steps, func(s step) bool { return !s.disabled }) {
		return answers
	}
	for at, next := range s.all() {
		if next.disabled || !wanted(at) || starts(next.query, "analyze table") { // Setups use that, and it changes only plans.
			continue
		}
		if next.newSession {
			c.hangUp()
		}
		a := c.ask(next.query, next.bindings)
		answers[at] = a
		if a.err != nil && at < len(s.setup) || a.refused() && !next.fails && !onlyReads(next.query) {
			break
		}
	}
	return answers
}

func onlyReads(query string) bool {
	query = strings.TrimLeft(clientName.ReplaceAllString(query, ""), " \t\n(")
	return slices.ContainsFunc([]string{"select", "with", "show", "explain", "desc", "table", "values", "flush", "/*", "--"}, func(word string) bool {
		return starts(query, word)
	})
}
