package scalar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

const (
	identifierSyntax = `[\p{L}\p{Nl}$_][\p{L}\p{Nl}\p{Mn}\p{Mc}\p{Nd}\p{Pc}$]*`
	cellSyntax       = `(\d+|last(?:\s*-\s*\d+)?)`
)

var (
	identifier = regexp.MustCompile(`^` + identifierSyntax + `$`)
	legSyntax  = regexp.MustCompile(`(?s)^\s*(?:\*\*|\.\s*(\*|"(?:[^"\\]|\\.)*"|` + identifierSyntax + `)|\[\s*(?:\*|` + cellSyntax + `(?:\s+to\s+` + cellSyntax + `)?)\s*\])`)
)

type legKind int

const (
	member legKind = iota
	cell
	// The rest can match several values.
	anyMember
	anyCell
	cellRange
	descendants
)

// position is a place in an array, counted from its start or from its last element.
type position struct {
	n       int
	fromEnd bool
}

// in returns the index in an array of some length. It may be out of range.
func (p position) in(length int) int {
	if p.fromEnd {
		return length - 1 - p.n
	}
	return p.n
}

func parsePosition(text string) (_ position, ok bool) {
	rest, fromEnd := strings.CutPrefix(text, "last")
	n, err := strconv.ParseUint("0"+strings.TrimLeft(rest, "- \t\n\f\r"), 10, 32)
	return position{int(n), fromEnd}, err == nil
}

// leg is a step of a path.
type leg struct {
	kind     legKind
	key      string
	from, to position
}

// path is a JSON path, without its $.
type path []leg

func parsePath(text string) (p path, ok bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "$")
	for ok && rest != "" {
		match := legSyntax.FindStringSubmatch(rest)
		if match == nil || len(p) == value.MaxJSONDepth {
			return nil, false
		}
		var l leg
		l, ok = parseLeg(match)
		rest = rest[len(match[0]):]
		ok = ok && (l.kind != descendants || rest != "" && rest[0] != '*')
		p = append(p, l)
	}
	return p, ok
}

func parseLeg(match []string) (l leg, ok bool) {
	switch key, from, to := match[1], match[2], match[3]; {
	case key == "*":
		return leg{kind: anyMember}, true
	case strings.HasPrefix(key, `"`):
		j, err := value.ParseJSON(key)
		return leg{kind: member, key: j.Scalar.String()}, err == nil
	case key != "":
		return leg{kind: member, key: key}, true
	case to != "":
		var valid bool
		l.kind = cellRange
		l.from, valid = parsePosition(from)
		l.to, ok = parsePosition(to)
		return l, ok && valid && (l.from.fromEnd != l.to.fromEnd || l.from.in(0) <= l.to.in(0))
	case from != "":
		l.kind = cell
		l.from, ok = parsePosition(from)
		l.to = l.from
		return l, ok
	case strings.HasSuffix(match[0], "]"):
		return leg{kind: anyCell}, true
	}
	return leg{kind: descendants}, true
}

// plural reports whether p can match several values.
func (p path) plural() bool { return slices.ContainsFunc(p, func(l leg) bool { return l.kind > cell }) }

// step returns the values that l leads to from j. To a position, what is not an array is an
// array of itself.
func (l leg) step(j *value.JSON) []*value.JSON {
	switch {
	case l.kind == descendants:
		all := []*value.JSON{j}
		for _, item := range j.Items {
			all = append(all, l.step(item)...)
		}
		return all
	case l.kind == member:
		if at, found := j.Find(l.key); found {
			return j.Items[at : at+1]
		}
	case l.kind == anyMember && j.Kind == value.JSONObject, l.kind == anyCell && j.Kind == value.JSONArray:
		return j.Items
	case l.kind == cell || l.kind == cellRange:
		items := elements(j)
		if from, to := max(l.from.in(len(items)), 0), min(l.to.in(len(items))+1, len(items)); from < to {
			return items[from:to]
		}
	}
	return nil
}

// elements returns those of an array, or else the value alone.
func elements(j *value.JSON) []*value.JSON {
	if j.Kind == value.JSONArray {
		return j.Items
	}
	return []*value.JSON{j}
}

// find returns what p matches in a document, each once.
func (p path) find(j *value.JSON) []*value.JSON {
	found, overlapping := []*value.JSON{j}, false
	for _, l := range p {
		if l.kind == descendants && !overlapping {
			overlapping = true
			found = unshared(found)
		}
		var next []*value.JSON
		for _, from := range found {
			next = append(next, l.step(from)...)
		}
		found = next
		if overlapping {
			seen := map[*value.JSON]bool{}
			found = slices.DeleteFunc(found, func(j *value.JSON) bool {
				repeated := seen[j]
				seen[j] = true
				return repeated
			})
		}
	}
	return found
}

// wraps reports whether p, which is not plural, takes a value that is not an array for one.
func (p path) wraps(j *value.JSON) bool {
	for _, l := range p {
		next := l.step(j)
		if len(next) == 0 {
			return false
		}
		if l.kind == cell && j.Kind != value.JSONArray {
			return true
		}
		j = next[0]
	}
	return false
}

// unshared copies documents, so that no part of them is in two places.
func unshared(documents []*value.JSON) []*value.JSON {
	copies := make([]*value.JSON, len(documents))
	for i, j := range documents {
		copies[i] = &value.JSON{Kind: j.Kind, Scalar: j.Scalar, Keys: j.Keys, Items: unshared(j.Items)}
	}
	return copies
}

// edit returns a document in which change has replaced what p matches, if it matches anything.
// The path must not be plural.
func (p path) edit(j *value.JSON, change func(*value.JSON) *value.JSON) *value.JSON {
	if len(p) == 0 {
		return change(j)
	}
	at, found := p[0].locate(j)
	switch {
	case !found:
		return j
	case p[0].kind == cell && j.Kind != value.JSONArray:
		return p[1:].edit(j, change)
	}
	edited := &value.JSON{Kind: j.Kind, Keys: j.Keys, Items: slices.Clone(j.Items)}
	edited.Items[at] = p[1:].edit(j.Items[at], change)
	return edited
}

// locate returns the index that a member or a cell has in j, or would be inserted at.
func (l leg) locate(j *value.JSON) (at int, found bool) {
	if l.kind == member {
		return j.Find(l.key)
	}
	length := len(elements(j))
	at = l.from.in(length)
	return min(max(at, 0), length), at >= 0 && at < length
}

// JSONPath returns a function that finds the parts of a document that a path leads to.
func JSONPath(text string) (find func(*value.JSON) []*value.JSON, err error) {
	p, ok := parsePath(text)
	if !ok {
		return nil, sqlerr.InvalidJSONPath.New(text)
	}
	return p.find, nil
}
