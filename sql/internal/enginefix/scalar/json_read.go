package scalar

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

var jsonReaders = map[string]builder{
	"JSON_EXTRACT":       jsonExtract,
	"JSON_VALUE":         jsonValue,
	"JSON_UNQUOTE":       jsonUnquote,
	"JSON_QUOTE":         jsonQuote,
	"JSON_VALID":         jsonValid,
	"JSON_TYPE":          ofDocument(jsonTextType(len("UNSIGNED INTEGER")), func(j *value.JSON) value.Value { return jsonText(j.TypeName()) }),
	"JSON_PRETTY":        ofDocument(jsonTextType(value.MaxLength), func(j *value.JSON) value.Value { return jsonText(j.Pretty()) }),
	"JSON_DEPTH":         ofDocument(value.IntType, func(j *value.JSON) value.Value { return value.Int(j.Depth()) }),
	"JSON_LENGTH":        jsonLength,
	"JSON_KEYS":          ofDocument(value.JSONType, jsonKeys),
	"JSON_CONTAINS":      jsonContains,
	"JSON_CONTAINS_PATH": jsonContainsPath,
	"JSON_OVERLAPS":      jsonOverlaps,
	"JSON_SEARCH":        jsonSearch,
}

func jsonTextType(length int) value.Type {
	return value.TextType(collation.JSON, value.Coercible, length)
}

func jsonText(text string) value.Value { return value.Text(text, collation.JSON) }

// jsonCall is the evaluation of a function of documents and paths. Once one of them has been
// NULL or wrong, the rest are not evaluated, and the result is NULL.
type jsonCall struct {
	*frame
	name string
	args []operand
	// paths is the arguments that are constant paths, by position.
	paths []*path
	null  bool
}

// withJSON binds a function that reads its arguments through a jsonCall.
func withJSON(b *binder, t value.Type, run func(c *jsonCall) value.Value) binding {
	name, paths := strings.ToLower(b.name), make([]*path, len(b.args))
	function := supported.Scalar(b.name)
	for i, o := range b.args {
		if v, ok := o.known(b.Env); ok && function.Arg(i) == supported.Path {
			if p, ok := parsePath(v.String()); ok {
				paths[i] = &p
			}
		}
	}
	return binding{typ: t, eval: func(f *frame, args []operand) value.Value {
		c := &jsonCall{frame: f, name: name, args: args, paths: paths}
		if v := run(c); !c.null {
			return v
		}
		return value.Null
	}}
}

// argument returns a value, and reports whether the function is to go on.
func (c *jsonCall) argument(at int) (v value.Value, ok bool) {
	if !c.null {
		v = c.evalConverted(c.args[at])
	}
	c.null = v.IsNull()
	return v, !c.null
}

func (c *jsonCall) document(at int) *value.JSON {
	v, ok := c.argument(at)
	switch {
	case !ok:
		return &value.JSON{}
	case v.Kind() == value.KindJSON:
		return v.Root()
	}
	return value.ParseDocument(c.Env, v, sqlerr.InvalidJSONArgument, fmt.Sprintf("in argument %d to function %s", at+1, c.name))
}

// element returns an argument as a part of a document, in which NULL is null.
func (c *jsonCall) element(at int) *value.JSON {
	if c.null {
		return &value.JSON{}
	}
	return c.JSON(c.evalConverted(c.args[at]), c.args[at].Type)
}

func (c *jsonCall) path(at int) path {
	if c.paths[at] != nil {
		return *c.paths[at]
	}
	v, ok := c.argument(at)
	if !ok {
		return nil
	}
	p, ok := parsePath(v.String())
	if !ok {
		c.Fail(sqlerr.InvalidJSONPath.New(v))
		return nil
	}
	return p
}

// singlePath is path for one that must not be plural.
func (c *jsonCall) singlePath(at int) path {
	p := c.path(at)
	if p.plural() && !c.null {
		c.Fail(sqlerr.JSONWildcard.New())
	}
	if p.plural() {
		return nil
	}
	return p
}

// within returns the part of a document that an optional last argument is the path of.
func (c *jsonCall) within(j *value.JSON, at int) *value.JSON {
	if at >= len(c.args) {
		return j
	}
	p := c.singlePath(at)
	if found := p.find(j); len(found) > 0 && (c.name != "json_keys" || !p.wraps(j)) {
		return found[0]
	}
	c.null = true
	return j
}

// all reads 'one' or 'all'.
func (c *jsonCall) all(at int) bool {
	v, ok := c.argument(at)
	word := strings.ToLower(v.String())
	if ok && word != "one" && word != "all" {
		c.Fail(sqlerr.JSONOneOrAll.New(c.name))
	}
	return word == "all"
}

func ofDocument(t value.Type, run func(*value.JSON) value.Value) builder {
	return func(b *binder) binding {
		return withJSON(b, t, func(c *jsonCall) value.Value { return run(c.within(c.document(0), 1)) })
	}
}

// extracted returns what the paths from the second argument on match in the first.
func (c *jsonCall) extracted() *value.JSON {
	j, plural := c.document(0), len(c.args) > 2
	var found []*value.JSON
	for at := 1; at < len(c.args); at++ {
		p := c.path(at)
		found, plural = append(found, p.find(j)...), plural || p.plural()
	}
	c.null = c.null || len(found) == 0
	if c.null || plural {
		return value.Array(found...)
	}
	return found[0]
}

func jsonExtract(b *binder) binding {
	return withJSON(b, value.JSONType, func(c *jsonCall) value.Value { return value.Doc(c.extracted()) })
}

func jsonLength(b *binder) binding {
	return withJSON(b, value.IntType, func(c *jsonCall) value.Value {
		var j *value.JSON
		if len(c.args) == 1 {
			j = c.document(0)
		} else {
			j = c.extracted()
		}
		if j.Container() {
			return value.Int(len(j.Items))
		}
		return value.Int(1)
	})
}

func jsonKeys(j *value.JSON) value.Value {
	if j.Kind != value.JSONObject {
		return value.Null
	}
	keys := make([]*value.JSON, len(j.Keys))
	for i, key := range j.Keys {
		keys[i] = value.JSONText(key)
	}
	return value.Doc(value.Array(keys...))
}

// text returns the first argument, which must be text.
func (c *jsonCall) text() string {
	v, ok := c.argument(0)
	switch {
	case !ok:
	case !v.Kind().Textual():
		c.Fail(sqlerr.WrongArgumentType.New(1, c.name))
	case c.args[0].Binary():
		c.Fail(sqlerr.BinaryJSON.New())
	}
	return v.String()
}

func jsonQuote(b *binder) binding {
	if c, ok := b.args[0].expr.(*call); ok && slices.Contains(c.function.Args, supported.Like) && some(c.args, kindIs(value.KindEnum)) {
		return b.refuse("JSON_QUOTE() of a choice that can give an ENUM")
	}
	return withJSON(b, jsonTextType(b.args[0].Chars()*len(`\u0000`)+2), func(c *jsonCall) value.Value {
		return jsonText(string(value.AppendJSONString(nil, c.text())))
	})
}

func unquoted(j *value.JSON) string {
	if j.Kind == value.JSONString || j.Scalar.Kind().Temporal() {
		return j.Scalar.String()
	}
	return j.String()
}

// jsonValue is NULL for text that is not JSON, for JSON's null, for several matches, and for a
// result that is too long.
func jsonValue(b *binder) binding {
	t := value.TextType(collation.Of(sql.Collation_utf8mb4_0900_bin), value.Coercible, 512)
	if !b.args[1].constant {
		return b.refuse("JSON_VALUE() with a path that is not a constant")
	}
	return withJSON(b, t, func(c *jsonCall) value.Value {
		p := c.path(1)
		v, ok := c.argument(0)
		j, err := v.Root(), error(nil)
		if ok && v.Kind() != value.KindJSON {
			j, err = value.ParseJSON(v.String())
		}
		if !ok || err != nil {
			return value.Null
		}
		found := p.find(j)
		if len(found) != 1 || found[0].Kind == value.JSONNull || t.Collation.Length(unquoted(found[0])) > t.Length {
			return value.Null
		}
		return value.Text(unquoted(found[0]), t.Collation)
	})
}

func jsonUnquote(b *binder) binding {
	return withJSON(b, jsonTextType(b.args[0].Chars()), func(c *jsonCall) value.Value {
		if c.args[0].Kind == value.KindJSON {
			return jsonText(unquoted(c.document(0)))
		}
		text := c.text()
		if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
			return jsonText(text)
		}
		return value.ParseDocument(c.Env, jsonText(text), sqlerr.InvalidJSONArgument, "in argument 1 to function json_unquote").Scalar
	})
}

func jsonValid(b *binder) binding {
	from := b.args[0].Type
	if from.Kind != value.KindNull && from.Kind != value.KindJSON && from.Kind != value.KindText {
		return nullable(value.BooleanType, func(*value.Env, []value.Value) value.Value { return value.Bool(false) })
	}
	return strict(value.BooleanType, func(e *value.Env, v []value.Value) value.Value {
		if from.Kind == value.KindJSON || from.Binary() {
			return value.Bool(from.Kind == value.KindJSON)
		}
		_, err := value.ParseJSON(v[0].String())
		if errors.Is(err, value.ErrDeepJSON) {
			return e.Fail(err)
		}
		return value.Bool(err == nil)
	})
}

func jsonContains(b *binder) binding {
	return withJSON(b, value.BooleanType, func(c *jsonCall) value.Value {
		target, candidate := c.document(0), c.document(1)
		return value.Bool(contains(c.within(target, 2), candidate))
	})
}

// scalarsOf returns the keys of the values that are neither arrays nor objects.
func scalarsOf(items []*value.JSON) map[string]bool {
	keys := map[string]bool{}
	for _, item := range items {
		if !item.Container() {
			keys[keyOf(item)] = true
		}
	}
	return keys
}

func keyOf(j *value.JSON) string { return string(value.AppendKey(nil, value.Doc(j))) }

func contains(target, candidate *value.JSON) bool {
	switch target.Kind {
	case value.JSONObject:
		for i, key := range candidate.Keys {
			if at, found := target.Find(key); !found || !contains(target.Items[at], candidate.Items[i]) {
				return false
			}
		}
		return candidate.Kind == value.JSONObject
	case value.JSONArray:
		scalars := scalarsOf(target.Items)
		return !slices.ContainsFunc(elements(candidate), func(wanted *value.JSON) bool {
			if !wanted.Container() && scalars[keyOf(wanted)] {
				return false
			}
			return !slices.ContainsFunc(target.Items, func(item *value.JSON) bool { return item.Container() && contains(item, wanted) })
		})
	}
	return target.Compare(candidate) == 0
}

func jsonContainsPath(b *binder) binding {
	return withJSON(b, value.BooleanType, func(c *jsonCall) value.Value {
		j, all := c.document(0), c.all(1)
		for at := 2; at < len(c.args); at++ {
			if found := len(c.path(at).find(j)) > 0; found != all {
				return value.Bool(found)
			}
		}
		return value.Bool(all)
	})
}

func jsonOverlaps(b *binder) binding {
	return withJSON(b, value.BooleanType, func(c *jsonCall) value.Value {
		x, y := c.document(0), c.document(1)
		objects := x.Kind == value.JSONObject && y.Kind == value.JSONObject
		parts := func(j *value.JSON) (keys []string) {
			if objects {
				for i, key := range j.Keys {
					keys = append(keys, keyOf(j.Items[i])+key)
				}
				return keys
			}
			for _, item := range elements(j) {
				keys = append(keys, keyOf(item))
			}
			return keys
		}
		have := parts(x)
		slices.Sort(have)
		return value.Bool(slices.ContainsFunc(parts(y), func(key string) bool { _, found := slices.BinarySearch(have, key); return found }))
	})
}

func jsonSearch(b *binder) binding {
	order := b.operation().ComparedText(jsonTextType(0), b.args[2].Type).Collation
	return withJSON(b, value.JSONType, func(c *jsonCall) value.Value {
		j, all := c.document(0), c.all(1)
		sought, _ := c.argument(2)
		pattern := compileLike(order, c.Text(sought, order), '\\')
		var found []*value.JSON
		var search func(j *value.JSON, where string)
		search = func(j *value.JSON, where string) {
			if j.Kind == value.JSONString && !value.Fits(j.Scalar, order) {
				c.Fail(refusal("JSON_SEARCH() of text that the pattern's character set cannot hold"))
			}
			if j.Kind == value.JSONString && pattern.matches(c.Env, c.Text(j.Scalar, order)) {
				found = append(found, value.JSONText(where))
			}
			for i, item := range j.Items {
				search(item, where+legTo(c.Env, j, i))
			}
		}
		search(j, "$")
		switch {
		case len(found) == 0:
			return value.Null
		case len(found) == 1 || !all:
			return value.Doc(found[0])
		}
		return value.Doc(value.Array(found...))
	})
}

// legTo prints the step from an array or an object to one of its items.
func legTo(e *value.Env, j *value.JSON, at int) string {
	switch {
	case j.Kind == value.JSONArray:
		return fmt.Sprintf("[%d]", at)
	case identifier.MatchString(j.Keys[at]):
		return "." + j.Keys[at]
	case !collation.IsASCII(j.Keys[at]): // MySQL takes some symbols for letters.
		e.Fail(refusal("a path through the key '%.80s'", j.Keys[at]))
	}
	return string(value.AppendJSONString([]byte("."), j.Keys[at]))
}
