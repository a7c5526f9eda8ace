package scalar

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/expression/function/spatial"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// geometries is enough to write and read a geometry in the plane. The engine reads and prints
// the text. A geometry is otherwise its bytes: an SRID, and then the well-known binary form.
var geometries = map[string]builder{
	"POINT":           point,
	"ST_GEOMFROMTEXT": geometryFromText,
	"ST_ASTEXT":       geometryToText,
	"ST_X":            coordinate(func(p types.Point) float64 { return p.X }),
	"ST_Y":            coordinate(func(p types.Point) float64 { return p.Y }),
}

var geometryType = value.TypeOf(types.GeometryType{})

func isGeometry(t value.Type) bool {
	return t.Declared != nil && t.Declared.Type() == sqltypes.Geometry
}

func point(*binder) binding {
	return eager(geometryType, func(e *value.Env, v []value.Value) value.Value {
		return value.FromEngine(geometryType, types.Point{X: e.Float(v[0]), Y: e.Float(v[1])})
	})
}

// planar returns a geometry that has no reference system.
func planar(e *value.Env, v value.Value) types.GeometryValue {
	native, _, err := types.GeometryType{}.Convert(e.Context(), []byte(v.Encoded()))
	g, ok := native.(types.GeometryValue)
	if err != nil || !ok || g.GetSRID() != 0 {
		e.Fail(supported.Refusal("a function of a geometry whose SRID is not 0"))
		return types.Point{}
	}
	return g
}

func coordinate(of func(types.Point) float64) builder {
	return func(b *binder) binding {
		name := b.name
		return strict(value.DoubleType, func(e *value.Env, v []value.Value) value.Value {
			p, ok := planar(e, v[0]).(types.Point)
			if !ok {
				return e.Fail(sqlerr.WrongGeometryType.New(strings.ToLower(name)))
			}
			return value.Double(of(p))
		})
	}
}

var (
	wktNumber  = regexp.MustCompile(`-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?`)
	wktPadding = regexp.MustCompile(`\s*([(),])\s*`)
)

// tidyText returns well-known text with MySQL's spacing and numbers.
func tidyText(text string) string {
	text = wktPadding.ReplaceAllString(strings.Join(strings.Fields(strings.ToUpper(text)), " "), "$1")
	return wktNumber.ReplaceAllStringFunc(text, func(number string) string {
		f, err := strconv.ParseFloat(number, 64)
		if err != nil || math.IsInf(f, 0) {
			return number
		}
		return value.FormatDouble(f)
	})
}

func wellKnownText(ctx *sql.Context, g types.GeometryValue) (string, error) {
	printed, err := spatial.NewAsWKT(ctx, expression.NewLiteral(g, types.GeometryType{})).Eval(ctx, nil)
	text, _ := printed.(string)
	return tidyText(text), err
}

func geometryToText(b *binder) binding {
	return toASCII(b, value.MaxLength, func(e *value.Env, v []value.Value) (string, bool) {
		text, err := wellKnownText(e.Context(), planar(e, v[0]))
		e.Fail(err)
		return text, true
	})
}

// geometryFromText accepts only text that is printed again as it was written. The engine reads
// more than MySQL does.
func geometryFromText(*binder) binding {
	return strict(geometryType, func(e *value.Env, v []value.Value) value.Value {
		ctx, text := e.Context(), tidyText(v[0].String())
		read, err := spatial.NewGeomFromText(ctx, expression.NewLiteral(text, types.LongText))
		if err != nil {
			return e.Fail(err)
		}
		native, _ := read.Eval(ctx, nil) // if it fails, there is no geometry
		if g, ok := native.(types.GeometryValue); ok {
			_, _, invalid := types.GeometryType{}.Convert(ctx, g.Serialize())
			if printed, err := wellKnownText(ctx, g); err == nil && invalid == nil && printed == text {
				return value.FromEngine(geometryType, g)
			}
		}
		return e.Fail(supported.Refusal("the geometry " + strconv.Quote(text[:min(len(text), 80)])))
	})
}
