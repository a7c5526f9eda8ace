package script

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Fragment is a piece of SQL that knows which of its parts can be left out. It is
// immutable. The zero value is no text.
type Fragment struct {
	// texts surround the parts, so there is one more of them. A list has none.
	texts []string
	parts []Fragment
	// separator stands between the parts of a list.
	separator string
	label     string
	// restated, unless nil, stands for the whole fragment in a Restatement.
	restated *string

	list, optional, expression, rare bool
}

// Text is SQL that is kept as it is.
func Text(sql string) Fragment { return Fragment{texts: []string{sql}} }

// Textf is Text with the formatting of fmt.Sprintf.
func Textf(format string, args ...any) Fragment { return Text(fmt.Sprintf(format, args...)) }

// Either is Text that is spelled otherwise in a Restatement, which must have the same meaning.
func Either(sql, restated string) Fragment {
	return Fragment{texts: []string{sql}, restated: &restated}
}

// Format puts a part in the place of each {} in a template.
func Format(template string, parts ...Fragment) Fragment {
	texts := strings.Split(template, "{}")
	if len(texts) != len(parts)+1 {
		panic(fmt.Sprintf("template %q was given %d parts", template, len(parts)))
	}
	return Fragment{texts: texts, parts: parts}
}

// List joins items. Shrinking may remove any but the last that is left.
func List(separator string, items ...Fragment) Fragment {
	return Fragment{list: true, separator: separator, parts: items}
}

// Join joins items that must all stay, unless they are optional or labelled.
func Join(separator string, items ...Fragment) Fragment {
	return Fragment{separator: separator, parts: items}
}

// Optional lets shrinking remove f.
func (f Fragment) Optional() Fragment {
	f.optional = true
	return f
}

// Expression lets shrinking put any expression within f in its place. The text of an
// operator must therefore bring its own parentheses.
func (f Fragment) Expression() Fragment {
	f.expression = true
	return f
}

// Rare marks a construct that applications seldom use. The share of refusals is
// counted among the statements that have none.
func (f Fragment) Rare() Fragment {
	f.rare = true
	return f
}

// Labelled lets shrinking remove, at once, all fragments of a script that have this
// label, such as a column's definition and its value in each row.
func (f Fragment) Labelled(label string) Fragment {
	f.label = label
	return f
}

// IsEmpty reports whether f has no text.
func (f Fragment) IsEmpty() bool {
	return !slices.ContainsFunc(f.texts, func(text string) bool { return text != "" }) &&
		!slices.ContainsFunc(f.parts, func(part Fragment) bool { return !part.IsEmpty() })
}

// IsRare reports whether f or any part of it is rare.
func (f Fragment) IsRare() bool { return f.rare || slices.ContainsFunc(f.parts, Fragment.IsRare) }

func (f Fragment) String() string {
	var b strings.Builder
	f.write(&b, false)
	return b.String()
}

// Restatement returns SQL of the same meaning, for which MySQL takes fewer shortcuts.
func (f Fragment) Restatement() string {
	var b strings.Builder
	f.write(&b, true)
	return b.String()
}

func (f Fragment) write(b *strings.Builder, restate bool) {
	if restate && f.restated != nil {
		b.WriteString(*f.restated)
		return
	}
	if f.texts != nil {
		for i, part := range f.parts {
			b.WriteString(f.texts[i])
			part.write(b, restate)
		}
		b.WriteString(f.texts[len(f.parts)])
		return
	}
	separator := ""
	for _, part := range f.parts {
		if !part.IsEmpty() {
			b.WriteString(separator)
			part.write(b, restate)
			separator = f.separator
		}
	}
}

// walk visits f and everything within it, outermost first.
func (f Fragment) walk(visit func(Fragment)) {
	visit(f)
	for _, part := range f.parts {
		part.walk(visit)
	}
}

// without returns f less the fragments that have a label.
func (f Fragment) without(label string) Fragment {
	if f.label == label {
		return Fragment{}
	}
	f.parts = slices.Clone(f.parts)
	for i, part := range f.parts {
		f.parts[i] = part.without(label)
	}
	return f
}

// reductions yields each fragment that is one step smaller than f, large steps first.
func (f Fragment) reductions() iter.Seq[Fragment] {
	return func(yield func(Fragment) bool) {
		for _, smaller := range f.ownReductions() {
			if !yield(smaller) {
				return
			}
		}
		for i, part := range f.parts {
			for smaller := range part.reductions() {
				changed := f
				changed.parts = slices.Clone(f.parts)
				changed.parts[i] = smaller
				if !yield(changed) {
					return
				}
			}
		}
	}
}

// ownReductions returns the reductions that leave the insides of f's parts alone.
func (f Fragment) ownReductions() (smaller []Fragment) {
	if f.optional {
		smaller = append(smaller, Fragment{})
	}
	if f.expression {
		for _, part := range f.parts {
			part.walk(func(inner Fragment) {
				if inner.expression {
					smaller = append(smaller, inner)
				}
			})
		}
	}
	if f.list {
		for size := len(f.parts) / 2; size > 0; size /= 2 {
			for from := 0; from+size <= len(f.parts); from += size {
				shorter := f
				shorter.parts = slices.Concat(f.parts[:from], f.parts[from+size:])
				smaller = append(smaller, shorter)
			}
		}
	}
	return smaller
}

// Condition returns that of a WHERE or an ON. Its Restatement hides it in a function, where MySQL
// neither rewrites it nor looks for an index.
func Condition(f Fragment) Fragment {
	return Format("{}{}{}", Either("", "IF("), f, Either("", ", 1, 0)"))
}
