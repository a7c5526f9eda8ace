package write

import (
	"bufio"
	"errors"
	"io"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// fileFormat is what FIELDS and LINES say of the file of a LOAD DATA.
type fileFormat struct{ fieldEnd, quote, escape, lineStart, lineEnd string }

func formatOf(n *ast.Load) (fileFormat, error) {
	f := fileFormat{fieldEnd: "\t", escape: `\`, lineEnd: "\n"}
	take := func(to *string, given *ast.SQLVal) {
		if given != nil {
			*to = string(given.Val)
		}
	}
	if n.Fields != nil {
		take(&f.fieldEnd, n.Fields.TerminatedBy)
		take(&f.escape, n.EscapedBy)
		if n.EnclosedBy != nil {
			take(&f.quote, n.EnclosedBy.Delim)
		}
	}
	if n.Lines != nil {
		take(&f.lineStart, n.StartingBy)
		take(&f.lineEnd, n.Lines.TerminatedBy)
	}
	const longestSeparator = 64
	switch {
	case len(f.quote) > 1 || len(f.escape) > 1:
		return f, sqlerr.WrongSeparator.New()
	case f.fieldEnd == "" || f.lineEnd == "" || f.fieldEnd == f.lineEnd || len(f.fieldEnd+f.lineStart+f.lineEnd) > longestSeparator:
		return f, supported.Refusal("LOAD DATA without short, distinct ends of fields and of lines")
	case len(n.Partition) > 0:
		return f, supported.Refusal("LOAD DATA with PARTITION")
	}
	if f.escape == f.quote { // A doubled quote is read as one anyway.
		f.escape = ""
	}
	return f, nil
}

type field struct {
	text string
	null bool
}

// lineReader splits a file into lines of fields.
type lineReader struct {
	fileFormat
	in *bufio.Reader
	// size is the bytes of the current line so far.
	size int
}

// take consumes a text if it comes next.
func (r *lineReader) take(text string) bool {
	if !r.at(text) {
		return false
	}
	_, _ = r.in.Discard(len(text)) // It has been peeked at.
	return true
}

func (r *lineReader) at(text string) bool {
	next, _ := r.in.Peek(len(text)) // The next read reports any error.
	return text != "" && string(next) == text
}

func (r *lineReader) readByte() (byte, error) {
	r.size++
	if r.size > settings.MaxPacket {
		return 0, sqlerr.PacketTooLarge.New()
	}
	return r.in.ReadByte()
}

// skip passes over a line, without regard to quotes.
func (r *lineReader) skip() (err error) {
	for err == nil && !r.take(r.lineEnd) {
		r.take(r.escape)
		_, err = r.in.ReadByte()
	}
	return err
}

// next returns the fields of a line, or io.EOF.
func (r *lineReader) next() (fields []field, err error) {
	r.size = 0
	for r.lineStart != "" && !r.take(r.lineStart) {
		if _, err := r.in.ReadByte(); err != nil {
			return nil, err
		}
	}
	if _, err := r.in.Peek(1); err != nil {
		return nil, err
	}
	for last := false; !last; {
		var f field
		f, last, err = r.field()
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
		r.size += 32
	}
	return fields, nil
}

var unescaped = map[byte]byte{'0': 0, 'b': '\b', 'n': '\n', 'r': '\r', 't': '\t', 'Z': 0x1A}

// field reads a field and what ends it, and reports whether that also ends the line.
func (r *lineReader) field() (_ field, last bool, _ error) {
	var text strings.Builder
	quoted := r.take(r.quote)
	open, escapedNull := quoted, false
	done := func() field {
		word := !quoted && r.quote != "" && text.String() == "NULL"
		return field{text.String(), word || escapedNull && text.Len() == 1}
	}
	for {
		switch {
		case open && r.take(r.quote+r.quote):
			text.WriteString(r.quote)
			r.size++
			continue
		case open && r.take(r.quote):
			if _, err := r.in.Peek(1); err != nil || r.at(r.lineEnd) || r.at(r.fieldEnd) {
				open = false
			} else {
				text.WriteString(r.quote)
			}
			continue
		case !open && r.take(r.lineEnd):
			return done(), true, nil
		case !open && r.take(r.fieldEnd):
			return done(), false, nil
		}
		escaped := r.take(r.escape)
		b, err := r.readByte()
		if errors.Is(err, io.EOF) {
			f := done()
			if open {
				f.text = r.quote + f.text
			}
			if escaped {
				f.text += r.escape
			}
			return f, true, nil
		}
		if err != nil {
			return field{}, true, err
		}
		if special, ok := unescaped[b]; ok && escaped {
			b = special
		}
		escapedNull = escapedNull || escaped && b == 'N'
		text.WriteByte(b)
	}
}
