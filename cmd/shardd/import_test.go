package main

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shardd/shardd/router"
)

// parsed returns the pairs of some input as text, up to its first error.
func parsed(input string) (pairs string, err error) {
	for pair, err := range readPairs(strings.NewReader(input)) {
		if err != nil {
			return pairs, err
		}
		pairs += fmt.Sprintf("%q=%q ", pair.Key, pair.Value)
	}
	return pairs, nil
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	const clean = `{"key":"é","value":"1"}` + "\n" + `{"value_base64":"","key_base64":"/w=="}` + "\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, input := range map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           utf16,
		"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", " \n\t\n"),
		"no final newline": strings.TrimSpace(clean),
	} {
		if got, err := parsed(input); err != nil || got != `"é"="1" "\xff"="" ` {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestImportNamesAMalformedLine(t *testing.T) {
	for line, phrase := range map[string]string{
		`a 1`:                     "is not of the form",
		`{"key":"a","value":"1"`:  "is not of the form",
		`{"key":"a","value":1}`:   "is not of the form",
		`{"key":"a","Value":"1"}`: "Value",
		`{"key":"a"}`:             `no "value"`,
		`null`:                    `no "key"`,
		`{"key":"","value":""}`:   "the key is empty",

		`{"key":"a","value":null}`:                       `no "value"`,
		`{"key":"a","value":"1","value":"2"}`:            "duplicate",
		`{"key":"a","value":"1"}{"key":"b","value":"2"}`: "is not of the form",
		`{"key":"a","key_base64":"YQ==","value":"1"}`:    "both",
		`{"key_base64":"!","value":"1"}`:                 "base64",
		`{"key":"\ud800","value":"1"}`:                   "surrogate",
		`{"key":"caf` + "\xe9" + `","value":"1"}`:        "UTF-8",

		`{"key":"a","value":"` + strings.Repeat("v", router.MaxValueSize+1) + `"}`: "4 MiB",
		strings.Repeat("v", maxLineBytes):                                          "longer than any",
	} {
		_, err := parsed("\ufeff" + `{"key":"a","value":"1"}` + "\r\n\n" + line + "\n")
		if err == nil || !strings.HasPrefix(err.Error(), "line 3: ") || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%.60s: got %v, want line 3 and %s", line, err, phrase)
		}
	}
}
