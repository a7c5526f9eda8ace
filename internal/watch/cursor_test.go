package watch

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

var sampleCursor = cursor{
	cluster: 1, epoch: kv.Epoch{Fenced: 2, Restores: 3}, span: hashSpan(kv.Span{Start: []byte("a"), End: []byte("b")}), initial: true,
	after: kv.ChangeID{TS: kv.Timestamp{Oracle: 4, Logical: 5}, Writer: kv.RequestID{Client: 6, Seq: 7}, Key: []byte("key")},
}

// Users store cursors, so this text must stay readable.
const sampleText = "AQAAAAAAAAABAgMM1YiDBEWRdQEEBQAAAAAAAAAGBwRrZXnk1H6F"

func TestCursorKeepsItsFormat(t *testing.T) {
	if parsed, err := parseCursor(sampleText); err != nil || !reflect.DeepEqual(parsed, sampleCursor) || sampleCursor.String() != sampleText {
		t.Errorf("%s reads as %+v, and the sample is written as %s: %v", sampleText, parsed, &sampleCursor, err)
	}
}

func TestEveryAlteredCharacterIsNoticed(t *testing.T) {
	for i := range sampleText {
		for _, c := range "Aa0-_+ \n" {
			altered := sampleText[:i] + string(c) + sampleText[i+1:]
			if _, err := parseCursor(altered); altered != sampleText && !errors.Is(err, ErrBadCursor) {
				t.Errorf("%q is taken for a cursor: %v", altered, err)
			}
		}
	}
}

func TestACursorFromTheFutureIsRefused(t *testing.T) {
	now := sampleCursor
	now.after = kv.EndOf(kv.Timestamp{Oracle: 4})
	if err := sampleCursor.checkResumable(&now); !errors.Is(err, ErrBadCursor) || !strings.Contains(err.Error(), "future") {
		t.Errorf("got %v", err)
	}
	now.after = kv.EndOf(kv.Timestamp{Oracle: 5})
	if err := sampleCursor.checkResumable(&now); err != nil {
		t.Errorf("got %v", err)
	}
}

func FuzzCursor(f *testing.F) {
	f.Add(sampleText)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseCursor(text); err != nil && !errors.Is(err, ErrBadCursor) {
			t.Errorf("%q gives %v", text, err)
		}
	})
}
