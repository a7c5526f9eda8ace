package scalar

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

var jsonWriters = map[string]builder{
	"JSON_ARRAY":          makeDocument(jsonArray),
	"JSON_OBJECT":         bindObject,
	"JSON_SET":            makeDocument(editEach(setter(true, true))),
	"JSON_INSERT":         makeDocument(editEach(setter(true, false))),
	"JSON_REPLACE":        makeDocument(editEach(setter(false, true))),
	"JSON_ARRAY_APPEND":   makeDocument(editEach(appendElement)),
	"JSON_ARRAY_INSERT":   makeDocument(editEach(insertElement)),
	"JSON_REMOVE":         makeDocument(jsonRemove),
	"JSON_MERGE_PRESERVE": makeDocument(jsonMergePreserve),
	"JSON_MERGE_PATCH":    makeDocument(jsonMergePatch),
}

func makeDocument(run func(c *jsonCall) *value.JSON) builder {
	return func(b *binder) binding {
		return withJSON(b, value.JSONType, func(c *jsonCall) value.Value {
			j := run(c)
			if j.Depth() > value.MaxJSONDepth {
				return c.Fail(value.ErrDeepJSON)
			}
			return value.Doc(j)
		})
	}
}

func jsonArray(c *jsonCall) *value.JSON {
	items := make([]*value.JSON, len(c.args))
	for at := range items {
		items[at] = c.element(at)
	}
	return value.Array(items...)
}

func bindObject(b *binder) binding {
	for at := 0; at < len(b.args); at += 2 {
		if key := b.args[at]; key.Binary() || !key.Kind.Textual() && key.Kind != value.KindNull && !key.column() || key.Kind == value.KindBit {
			return b.refuse("%s as a key of JSON_OBJECT()", describe(key.Type))
		}
	}
	return makeDocument(jsonObject)(b)
}

func jsonObject(c *jsonCall) *value.JSON {
	var keys []string
	var items []*value.JSON
	for at := 0; at < len(c.args); at += 2 {
		key, ok := c.argument(at)
		if !ok {
			c.Fail(sqlerr.NullJSONKey.New())
		}
		keys, items = append(keys, key.AsText()), append(items, c.element(at+1))
	}
	return value.Object(keys, items)
}

// editor returns a document with an element put at a path.
type editor func(c *jsonCall, j *value.JSON, p path, element func() *value.JSON) *value.JSON

// editEach applies pairs of a path and a value, which follow the document.
func editEach(edit editor) func(c *jsonCall) *value.JSON {
	return func(c *jsonCall) *value.JSON {
		j := c.document(0)
		for at := 1; at < len(c.args); at += 2 {
			if p := c.singlePath(at); !c.null && c.Err() == nil {
				j = edit(c, j, p, func() *value.JSON { return c.element(at + 1) })
			}
		}
		return j
	}
}

func inserted[T string | *value.JSON](list []T, at int, item T) []T {
	return slices.Concat(list[:at], []T{item}, list[at:])
}

// setter makes a value that is not an array into one, to insert beside it.
func setter(inserts, replaces bool) editor {
	return func(_ *jsonCall, j *value.JSON, p path, element func() *value.JSON) *value.JSON {
		exists := len(p.find(j)) > 0
		if !replaces && (exists || len(p[:len(p)-1].find(j)) == 0) { // JSON_INSERT does not then evaluate the element.
			return j
		}
		item := element()
		switch {
		case exists:
			return p.edit(j, func(*value.JSON) *value.JSON { return item })
		case !inserts:
			return j
		}
		last := p[len(p)-1]
		return p[:len(p)-1].edit(j, func(parent *value.JSON) *value.JSON {
			switch at, _ := last.locate(parent); {
			case last.kind == cell:
				return value.Array(inserted(elements(parent), at, item)...)
			case parent.Kind == value.JSONObject:
				return &value.JSON{Kind: value.JSONObject, Keys: inserted(parent.Keys, at, last.key), Items: inserted(parent.Items, at, item)}
			}
			return parent
		})
	}
}

func appendElement(_ *jsonCall, j *value.JSON, p path, element func() *value.JSON) *value.JSON {
	return p.edit(j, func(array *value.JSON) *value.JSON {
		return value.Array(append(slices.Clip(elements(array)), element())...)
	})
}

func insertElement(c *jsonCall, j *value.JSON, p path, element func() *value.JSON) *value.JSON {
	if len(p) == 0 || p[len(p)-1].kind != cell {
		c.Fail(sqlerr.JSONPathNotCell.New())
		return j
	}
	parent := p[:len(p)-1]
	return parent.edit(j, func(array *value.JSON) *value.JSON {
		if array.Kind != value.JSONArray || parent.wraps(j) {
			return array
		}
		at, _ := p[len(p)-1].locate(array)
		return value.Array(inserted(array.Items, at, element())...)
	})
}

func jsonRemove(c *jsonCall) *value.JSON {
	j := c.document(0)
	paths := make([]path, len(c.args)-1)
	for at := range paths {
		paths[at] = c.singlePath(at + 1)
	}
	for _, p := range paths {
		if c.null {
			break
		}
		if len(p) == 0 {
			c.Fail(sqlerr.JSONRootPath.New())
			break
		}
		j = p[:len(p)-1].edit(j, p[len(p)-1].remove)
	}
	return j
}

func (l leg) remove(parent *value.JSON) *value.JSON {
	at, found := l.locate(parent)
	if !found || l.kind == cell && parent.Kind != value.JSONArray {
		return parent
	}
	rest := &value.JSON{Kind: parent.Kind, Items: slices.Concat(parent.Items[:at], parent.Items[at+1:])}
	if l.kind == member {
		rest.Keys = slices.Concat(parent.Keys[:at], parent.Keys[at+1:])
	}
	return rest
}

// mergeObjects gives combine the values of each key of the second object, the first of which
// may be nil. A key for which it returns nil is left out.
func mergeObjects(a, b *value.JSON, combine func(a, b *value.JSON) *value.JSON) *value.JSON {
	var keys []string
	var items []*value.JSON
	for i, key := range a.Keys {
		if _, both := b.Find(key); !both {
			keys, items = append(keys, key), append(items, a.Items[i])
		}
	}
	for i, key := range b.Keys {
		var old *value.JSON
		if at, both := a.Find(key); both {
			old = a.Items[at]
		}
		if item := combine(old, b.Items[i]); item != nil {
			keys, items = append(keys, key), append(items, item)
		}
	}
	return value.Object(keys, items)
}

func preserve(a, b *value.JSON) *value.JSON {
	switch {
	case a == nil:
		return b
	case a.Kind == value.JSONObject && b.Kind == value.JSONObject:
		return mergeObjects(a, b, preserve)
	}
	return value.Array(slices.Concat(elements(a), elements(b))...)
}

func jsonMergePreserve(c *jsonCall) (merged *value.JSON) {
	for at := range c.args {
		merged = preserve(merged, c.document(at))
	}
	return merged
}

// patch is that of RFC 7396.
func patch(target, changes *value.JSON) *value.JSON {
	if changes.Kind != value.JSONObject {
		return changes
	}
	if target == nil || target.Kind != value.JSONObject {
		target = &value.JSON{}
	}
	return mergeObjects(target, changes, func(old, change *value.JSON) *value.JSON {
		if change.Kind == value.JSONNull {
			return nil
		}
		return patch(old, change)
	})
}

// jsonMergePatch is NULL after a NULL, until an argument that is not an object replaces it all.
func jsonMergePatch(c *jsonCall) *value.JSON {
	merged := c.document(0)
	for at := 1; at < len(c.args); at++ {
		unknown := c.null
		c.null = false
		changes := c.document(at)
		merged, c.null = patch(merged, changes), c.null || unknown && changes.Kind == value.JSONObject
	}
	return merged
}
