package differential_test

import (
	"github.com/shardd/shardd/sql/internal/differential/exprgen"
	"github.com/shardd/shardd/sql/internal/differential/script"
)

var generators = []struct {
	name     string
	generate script.Generator
}{
	{"expressions", exprgen.Generate},
}
