package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// tableBlockBytes is how much of a table is buffered at a time. Columns are aligned within each
// such block.
const tableBlockBytes = 1 << 20

// table aligns rows under a header. With no rows, it prints nothing.
type table struct {
	w      *tabwriter.Writer
	header []string // nil once written
	held   int
}

func newTable(w io.Writer, header ...string) *table {
	return &table{w: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), header: header}
}

// row adds a row. Any text that comes from a user must first be escaped with cell.
func (t *table) row(cells ...string) error {
	line := strings.Join(cells, "\t") + "\n"
	if t.header != nil {
		line = strings.Join(t.header, "\t") + "\n" + line
		t.header = nil
	}
	if _, err := io.WriteString(t.w, line); err != nil {
		return err
	}
	t.held += len(line)
	if t.held < tableBlockBytes {
		return nil
	}
	return t.flush()
}

func (t *table) flush() error {
	t.held = 0
	return t.w.Flush()
}

// What a table shows where there are no bytes to show.
const (
	openStart = "(min)"
	openEnd   = "(max)"
	absent    = "-"
)

// cell renders a user's bytes, quoted if they could disturb a terminal or be misread.
func cell(b []byte) string {
	s := string(b)
	if s == "" || s == openStart || s == openEnd || s[0] == '"' || s != strings.TrimSpace(s) || strings.Contains(s, "  ") ||
		!utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(s)
	}
	return s
}

// cellOr is like cell, but renders empty bytes as the placeholder none.
func cellOr(b []byte, none string) string {
	switch string(b) {
	case "":
		return none
	case none:
		return strconv.Quote(none)
	default:
		return cell(b)
	}
}

// textOrBase64 fills one of a pair of JSON fields, as JSON strings hold only UTF-8.
func textOrBase64(b []byte) (text *string, base64 []byte) {
	if utf8.Valid(b) {
		return new(string(b)), nil
	}
	return nil, b
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON object a line")
}

func jsonLines(w io.Writer) *json.Encoder {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e
}

// buffered calls write with a buffered writer, and flushes it even if write fails.
func buffered(w io.Writer, write func(io.Writer) error) error {
	b := bufio.NewWriterSize(w, 64<<10)
	return cmp.Or(write(b), b.Flush())
}

// counted renders a number with its noun, as in "1,024 ranges".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%s %s", humanize.Comma(int64(n)), noun)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
