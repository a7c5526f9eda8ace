// Command generate asks a MySQL 8.4 server for the weights and the cases of every character,
// and writes the tables of package collation. From that package's directory:
//
//	go run ./generate 'root@tcp(127.0.0.1:3306)/'
//
// A table is gzipped runs of consecutive characters. A run is a varint that counts them, a
// byte for the step, a byte for a length, and that many bytes: the first character's 16-bit
// numbers, big-endian. Indexes store the weights, so the tables must not change.
//
// It asks on one goroutine, a table at a time.
package main

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"os"

	_ "github.com/go-sql-driver/mysql"
)

// source is an expression of a character c. Its value has levels, each ended by a zero.
type source struct {
	expression string
	levels     []string
}

var sources = []source{
	{"WEIGHT_STRING(c COLLATE utf8mb4_0900_as_cs)", []string{"primary900", "secondary900", "tertiary900"}},
	{"WEIGHT_STRING(c COLLATE utf8mb4_unicode_520_ci)", []string{"primary520"}},
	{"WEIGHT_STRING(c COLLATE utf8mb4_unicode_ci)", []string{"primary400"}},
	caseOf("upper", "900", "0900_ai_ci"), caseOf("upper", "520", "unicode_520_ci"), caseOf("upper", "General", "general_ci"),
	caseOf("lower", "900", "0900_ai_ci"), caseOf("lower", "520", "unicode_520_ci"), caseOf("lower", "General", "general_ci"),
}

// caseOf adds spaces to make room, as MySQL drops a character that grows in changing case.
func caseOf(function, family, collation string) source {
	changed := fmt.Sprintf("LEFT(%s(CONCAT(c, '  ') COLLATE utf8mb4_%s), 1)", function, collation)
	return source{"CAST(CONVERT(" + changed + " USING utf32) AS BINARY)", []string{function + family}}
}

// everyCharacter gives U+FFFD in place of a surrogate, as Go does.
const everyCharacter = `WITH RECURSIVE k(n) AS (SELECT 0 UNION ALL SELECT n+1 FROM k WHERE n < 255),
	code(n) AS (SELECT a.n<<16 | b.n<<8 | c.n FROM k a, k b, k c WHERE a.n <= 16)
	SELECT %s FROM (SELECT n, CONVERT(CHAR(IF(n BETWEEN 55296 AND 57343, 65533, n) USING utf32) USING utf8mb4) c FROM code) t ORDER BY n`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DSN")
	}
	db, err := sql.Open("mysql", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for _, s := range sources {
		if err := s.generate(db); err != nil {
			log.Fatal(err)
		}
	}
}

func (s source) generate(db *sql.DB) error {
	rows, err := db.Query(fmt.Sprintf(everyCharacter, s.expression))
	if err != nil {
		return err
	}
	tables := make([]table, len(s.levels))
	for rows.Next() {
		var numbers []byte
		if err := rows.Scan(&numbers); err != nil {
			return err
		}
		for i := range tables[1:] {
			end := 0
			for binary.BigEndian.Uint16(numbers[end:]) != 0 {
				end += 2
			}
			tables[i].add(numbers[:end])
			numbers = numbers[end+2:]
		}
		tables[len(tables)-1].add(numbers)
	}
	err = rows.Err() // the rows have closed themselves
	for i, name := range s.levels {
		err = errors.Join(err, tables[i].write("tables/"+name+".gz"))
	}
	return err
}

// table is finished runs, and the one that is growing.
type table struct {
	data        []byte
	first       []byte
	count, step int
}

func (t *table) add(numbers []byte) {
	n, rise := len(numbers), 0
	continues := t.count > 0 && n == len(t.first)
	if continues && n > 0 {
		rise = int(binary.BigEndian.Uint16(numbers[n-2:])) - int(binary.BigEndian.Uint16(t.first[n-2:]))
		continues = bytes.Equal(numbers[:n-2], t.first[:n-2])
	}
	if continues && t.count == 1 && rise == 1 {
		t.step = 1
	}
	if !continues || rise != t.step*t.count {
		t.endRun()
		t.first = numbers
	}
	t.count++
}

func (t *table) endRun() {
	if t.count > 0 {
		t.data = append(binary.AppendUvarint(t.data, uint64(t.count)), byte(t.step), byte(len(t.first)))
		t.data = append(t.data, t.first...)
	}
	t.count, t.step = 0, 0
}

func (t *table) write(path string) error {
	t.endRun()
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err := w.Write(t.data)
	return errors.Join(err, w.Close(), os.WriteFile(path, compressed.Bytes(), 0o644))
}
