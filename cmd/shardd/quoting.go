package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/kv"
)

// quoting is how a command reads its keys and values. No argument can hold a NUL, so
// only --quoted can name every key.
type quoting struct{ quoted bool }

// quotedFlag gives cmd the flag --quoted.
func quotedFlag(cmd *cobra.Command) *quoting {
	q := &quoting{}
	cmd.Flags().BoolVar(&q.quoted, "quoted", false, `read keys and values as tables print them, as in '"a\x00b"'`)
	return q
}

// bytes returns what an argument stands for. With --quoted, it undoes cell.
func (q *quoting) bytes(text string) ([]byte, error) {
	if !q.quoted || !strings.HasPrefix(text, `"`) {
		return []byte(text), nil
	}
	unquoted, err := strconv.Unquote(text)
	// Unquote would turn a byte that is not UTF-8 into U+FFFD, and so name another key.
	if err != nil || !utf8.ValidString(text) {
		return nil, fmt.Errorf(`%s is not quoted as tables quote; end it with ", and write other bytes as \x00, \" or \\`, cell([]byte(text)))
	}
	return []byte(unquoted), nil
}

// key decodes an argument as bytes does, and checks that it is a valid key.
func (q *quoting) key(text string) ([]byte, error) {
	key, err := q.bytes(text)
	if err != nil {
		return nil, err
	}
	return key, kv.CheckKey(key)
}

// bound decodes a bound of a span as bytes does. With --quoted, the placeholder open, such as
// "(min)", stands for no bound, as in cellOr.
func (q *quoting) bound(text, open string) ([]byte, error) {
	if q.quoted && text == open {
		return nil, nil
	}
	return q.bytes(text)
}
