package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// maxLineBytes allows for the largest pair with every byte escaped, as in \u0000.
const maxLineBytes = 6*(router.MaxKeySize+router.MaxValueSize) + 1024

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Write the keys and values that scan --json has printed",
		Long: `Write the keys and values that scan --json has printed, from FILE or standard input.

All lines are checked before any is written. Keys that exist are overwritten.`,
		Example: "  shardd import pairs.jsonl\n  shardd scan --json --addr old:7400 | shardd import --addr new:7400",
		Args:    argCount(0, 1),
	}
	c := clientFlags(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		input := os.Stdin
		if len(args) == 1 && args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }()
			input = file
		}
		if isTerminal(input) {
			cmd.PrintErrln("reading lines from standard input; end them with Ctrl-D")
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			read, err := importLines(ctx, db, input)
			switch {
			case errors.Is(err, router.ErrUnknownOutcome):
				return fmt.Errorf("%w; importing the same lines again does the rest", err)
			case err != nil:
				return fmt.Errorf("%w; nothing was imported", err)
			case *asJSON:
				return jsonLines(cmd.OutOrStdout()).Encode(read)
			default:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "imported %s\n", amount(read.Keys, read.Bytes))
				return err
			}
		})
	}
	return cmd
}

// amountJSON counts keys, and their size with their values.
type amountJSON struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
}

// importLines imports its input with progress, and returns how much that held.
func importLines(ctx context.Context, db *router.DB, input io.Reader) (read amountJSON, err error) {
	progress := newProgressLine()
	defer progress.clear()
	counting := func(yield func(router.KeyValue, error) bool) {
		for pair, err := range readPairs(input) {
			read.Keys++
			read.Bytes += int64(len(pair.Key) + len(pair.Value))
			if read.Keys%64 == 0 {
				progress.update("reading", read.Keys, read.Bytes, 0)
			}
			if !yield(pair, err) {
				return
			}
		}
	}
	err = db.Import(ctx, counting, router.ImportProgress(func(keys, bytes int64) { progress.update("writing", keys, bytes, read.Bytes) }))
	return read, err
}

// readPairs undoes writePairsJSON. It skips blank lines, and follows a byte-order mark. An
// error is yielded once, last.
func readPairs(input io.Reader) iter.Seq2[router.KeyValue, error] {
	return func(yield func(router.KeyValue, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(bufio.NewReaderSize(input, 256<<10), unicode.BOMOverride(transform.Nop)))
		lines.Buffer(make([]byte, 256<<10), maxLineBytes)
		number := 1
		for ; lines.Scan(); number++ {
			line := bytes.TrimSpace(lines.Bytes())
			if len(line) == 0 {
				continue
			}
			pair, err := parsePair(line)
			if err != nil {
				err = fmt.Errorf("line %d: %w", number, cmp.Or(lines.Err(), err))
			}
			if !yield(pair, err) || err != nil {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(router.KeyValue{}, fmt.Errorf("line %d: %w: it is longer than any key and value can be", number, router.ErrTooLarge))
		} else if err != nil {
			yield(router.KeyValue{}, fmt.Errorf("line %d: %w", number, err))
		}
	}
}

// parsePair is strict, where encoding/json would replace bytes that are not UTF-8, or pick one
// of two fields of the same name, and so store something else than was meant.
func parsePair(line []byte) (pair router.KeyValue, err error) {
	var p pairJSON
	if err := json.Unmarshal(line, &p, json.RejectUnknownMembers(true)); err != nil {
		return pair, fmt.Errorf(`%s is not of the form {"key":"text","value":"text"}: %w`, kv.Quote(line), err)
	}
	pair.Key, err = eitherField("key", p.Key, p.KeyBase64)
	if err != nil {
		return pair, err
	}
	pair.Value, err = eitherField("value", p.Value, p.ValueBase64)
	return pair, cmp.Or(err, kv.CheckKey(pair.Key), kv.CheckValue(pair.Key, pair.Value))
}

// eitherField undoes textOrBase64.
func eitherField(name string, text *string, base64 []byte) ([]byte, error) {
	switch {
	case text != nil && base64 != nil:
		return nil, fmt.Errorf(`it has both "%s" and "%[1]s_base64"`, name)
	case text != nil:
		return []byte(*text), nil
	case base64 != nil:
		return base64, nil
	default:
		return nil, fmt.Errorf(`it has no "%s" or "%[1]s_base64"`, name)
	}
}
