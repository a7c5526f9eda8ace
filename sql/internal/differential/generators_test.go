package differential_test

import (
	"github.com/shardd/shardd/sql/internal/differential/exprgen"
	"github.com/shardd/shardd/sql/internal/differential/paramgen"
	"github.com/shardd/shardd/sql/internal/differential/querygen"
	"github.com/shardd/shardd/sql/internal/differential/script"
	"github.com/shardd/shardd/sql/internal/differential/writegen"
)

var generators = []struct {
	name     string
	generate script.Generator
}{
	{"expressions", exprgen.Generate},
	{"warnings", exprgen.Warnings},
	{"parameters", paramgen.Generate},
	{"queries", querygen.Structures},
	{"types", querygen.Types},
	{"writes", writegen.Writes},
	{"changes", writegen.Changes},
	{"conversions", writegen.Conversions},
}
