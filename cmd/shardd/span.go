package main

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// spanFlags holds the flags that select a span of keys.
type spanFlags struct {
	*quoting
	from, to, prefix string
}

// addSpanFlags gives cmd --from, --to, --prefix and --quoted. Verb is what it does to the keys.
func addSpanFlags(cmd *cobra.Command, verb string) *spanFlags {
	f := &spanFlags{quoting: quotedFlag(cmd)}
	cmd.Flags().StringVar(&f.from, "from", "", "least `key` to "+verb)
	cmd.Flags().StringVar(&f.to, "to", "", verb+" only keys below this `key`")
	cmd.Flags().StringVar(&f.prefix, "prefix", "", verb+" only keys that start with this `text`")
	return f
}

// span returns the keys that all the flags allow.
func (f *spanFlags) span() (span kv.Span, err error) {
	span.Start, err = f.bound(f.from, openStart)
	if err != nil {
		return span, fmt.Errorf("--from: %w", err)
	}
	span.End, err = f.bound(f.to, openEnd)
	if err != nil {
		return span, fmt.Errorf("--to: %w", err)
	}
	prefix, err := f.bytes(f.prefix)
	if err != nil {
		return span, fmt.Errorf("--prefix: %w", err)
	}
	if len(span.End) > 0 && bytes.Compare(span.Start, span.End) > 0 {
		return span, fmt.Errorf("--from %s is above --to %s; swap them, as --from is always the lower bound", kv.Quote(span.Start), kv.Quote(span.End))
	}
	return span.Intersect(kv.Span{Start: prefix, End: router.PrefixEnd(prefix)}), nil
}

// spanJSON is the bounds of a span, where "" is an open end.
type spanJSON struct {
	Start       *string `json:"start,omitempty"`
	StartBase64 []byte  `json:"start_base64,omitempty"`
	End         *string `json:"end,omitempty"`
	EndBase64   []byte  `json:"end_base64,omitempty"`
}

func newSpanJSON(start, end []byte) (j spanJSON) {
	j.Start, j.StartBase64 = textOrBase64(start)
	j.End, j.EndBase64 = textOrBase64(end)
	return j
}
