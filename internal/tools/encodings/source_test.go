package encodings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	_ "github.com/shardd/shardd/internal/node" // so that no cached result outlives a change to it
)

const module = "github.com/shardd/shardd/"

// packageScopes lists the packages whose byte constants are encoded, and says where. It
// holds too for what they give to msgpack. Any other package's msgpack counts as sent.
var packageScopes = map[string]scope{
	"internal/base/kv":         sent | stored,
	"internal/raftcmd":         sent | stored,
	"internal/replicastore":    sent | stored,
	"internal/system/sysrange": sent | stored,
	"range":                    sent | stored,
	"rpc":                      sent,
	"internal/api":             sent,
	"multiraft":                sent,
	"store":                    stored,
}

// encoders lists the generics whose type argument is encoded. Zero leaves the scope to the package.
var encoders = map[string]scope{
	"internal/base/wire.Append":         0,
	"internal/base/wire.Unmarshal":      0,
	"internal/base/wire.UnmarshalExact": 0,
	"store.Save":                        stored,
	"store.Load":                        stored,
	"rpc.Record":                        sent,
}

// describeSource adds the structures and constants of every package that a node links.
func describeSource(t *testing.T, d description) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-export", "-json=ImportPath,Dir,GoFiles,Export", module+"internal/node").Output()
	must(t, err)
	fset, exports := token.NewFileSet(), map[string]string{}
	config := types.Config{Importer: importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
	for listing := json.NewDecoder(bytes.NewReader(out)); listing.More(); { // each follows what it imports
		var listed struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		must(t, listing.Decode(&listed))
		exports[listed.ImportPath] = listed.Export
		folder, ours := strings.CutPrefix(listed.ImportPath, module)
		if !ours {
			continue
		}
		p := sourcePackage{scope: packageScopes[folder], info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{}, Uses: map[*ast.Ident]types.Object{},
		}}
		for _, name := range listed.GoFiles {
			file, err := parser.ParseFile(fset, filepath.Join(listed.Dir, name), nil, parser.SkipObjectResolution)
			must(t, err)
			p.files = append(p.files, file)
		}
		p.types, err = config.Check(listed.ImportPath, fset, p.files, p.info)
		must(t, err)
		p.describeStructures(d)
		p.describeTables(d)
		p.describeConstants(d)
	}
}

type sourcePackage struct {
	scope scope
	files []*ast.File
	types *types.Package
	info  *types.Info
}

func qualified(o types.Object) string {
	return strings.TrimPrefix(o.Pkg().Path(), module) + "." + o.Name()
}

// describeStructures adds the types that go through msgpack.
func (p sourcePackage) describeStructures(d description) {
	for ident, instance := range p.info.Instances {
		s, encodes := encoders[qualified(p.info.Uses[ident])]
		argument := instance.TypeArgs.At(0)
		if _, generic := argument.(*types.TypeParam); encodes && !generic {
			name := "value"
			if named, ok := types.Unalias(argument).(*types.Named); ok {
				name = named.Obj().Name()
			}
			d.add(cmp.Or(s, p.scope, sent), "%s=%s", name, shape(argument))
		}
	}
}

// describeTables adds each method under its op, and each command under its kind.
func (p sourcePackage) describeTables(d description) {
	for _, file := range p.files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.ValueSpec:
				for i, value := range node.Values {
					p.describeMethod(d, node.Names[i].Name, value)
				}
			case *ast.KeyValueExpr:
				p.describeCommand(d, node)
			}
		}
	}
}

func (p sourcePackage) describeMethod(d description, name string, value ast.Expr) {
	call, isCall := value.(*ast.CallExpr)
	method, isNamed := p.info.TypeOf(value).(*types.Named)
	if !isCall || !isNamed || method.Obj().Pkg() == nil || qualified(method.Obj()) != "internal/api.Method" {
		return
	}
	op := p.info.Types[call.Args[0]].Value
	d.add(sent, "%s=op %v takes %s returns %s", name, op, shape(method.TypeArgs().At(0)), shape(method.TypeArgs().At(1)))
}

// describeCommand looks for an entry of the table of decoders.
func (p sourcePackage) describeCommand(d description, entry *ast.KeyValueExpr) {
	if decoder, ok := entry.Value.(*ast.IndexExpr); ok && types.ExprString(decoder.X) == "decodeAs" {
		d.add(sent|stored, "%s=command %v holds %s", types.ExprString(decoder.Index), p.info.Types[entry.Key].Value, shape(p.info.TypeOf(decoder.Index)))
	}
}

// describeConstants adds the values of each byte type, and the characters that keys are made of.
func (p sourcePackage) describeConstants(d description) {
	if p.scope == 0 {
		return
	}
	tables := map[string][]*types.Const{}
	for _, name := range p.types.Scope().Names() {
		c, ok := p.types.Scope().Lookup(name).(*types.Const)
		if !ok {
			continue
		}
		if c.Type() == types.Typ[types.UntypedRune] {
			d.add(p.scope, "%s=character %v", name, c.Val())
		} else if named, ok := c.Type().(*types.Named); ok && shape(named) == "uint8" {
			tables[named.Obj().Name()] = append(tables[named.Obj().Name()], c)
		}
	}
	for name, table := range tables {
		number := func(c *types.Const) int64 {
			n, _ := constant.Int64Val(c.Val())
			return n
		}
		slices.SortStableFunc(table, func(a, b *types.Const) int { return cmp.Compare(number(a), number(b)) })
		line := name + "=one of"
		for _, c := range table {
			line += fmt.Sprintf(" %s=%d", c.Name(), number(c))
		}
		d.add(p.scope, "%s", line)
	}
}

// shape renders what msgpack sees of a type.
func shape(t types.Type) string {
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Pointer:
		return "*" + shape(t.Elem())
	case *types.Slice:
		return "[]" + shape(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), shape(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", shape(t.Key()), shape(t.Elem()))
	case *types.Struct:
		return "{" + strings.Join(fieldShapes(t), " ") + "}"
	default:
		return t.String()
	}
}

func fieldShapes(s *types.Struct) (shapes []string) {
	for i := range s.NumFields() {
		field, tag := s.Field(i), reflect.StructTag(s.Tag(i)).Get("codec")
		inner, isStruct := field.Type().Underlying().(*types.Struct)
		switch {
		case tag == "-":
		case field.Embedded() && isStruct:
			shapes = append(shapes, fieldShapes(inner)...)
		case field.Exported():
			shapes = append(shapes, field.Name()+"="+shape(field.Type())+tag)
		}
	}
	return shapes
}
