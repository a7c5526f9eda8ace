package shardd_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// moduleFolders returns every folder of the root module.
func moduleFolders(t *testing.T) []string { return findFolders(t, false) }

// allFolders returns those of the other modules too.
func allFolders(t *testing.T) []string { return findFolders(t, true) }

func findFolders(t *testing.T, otherModules bool) (folders []string) {
	t.Helper()
	must(t, filepath.WalkDir(".", func(dir string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		_, err = os.Stat(filepath.Join(dir, "go.mod"))
		if dir != "." && ((err == nil && !otherModules) || d.Name()[0] == '.' || d.Name() == "testdata") {
			return filepath.SkipDir
		}
		folders = append(folders, filepath.ToSlash(dir))
		return nil
	}))
	return folders
}

// parseFolder returns the Go files of a folder by their paths.
func parseFolder(t *testing.T, fset *token.FileSet, folder string) map[string]*ast.File {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*.go"))
	must(t, err)
	files := map[string]*ast.File{}
	for _, path := range paths {
		files[path], err = parser.ParseFile(fset, path, nil, parser.SkipObjectResolution)
		must(t, err)
	}
	return files
}

// hiddenActs returns the statements in if and switch headers that change something. Such a
// statement always runs, but looks as if it were part of the condition. A header may declare
// variables, and an if may assign the err or ok that it tests.
func hiddenActs(file *ast.File) (acts []ast.Stmt) {
	for n := range ast.Preorder(file) {
		var init ast.Stmt
		var cond ast.Expr
		switch n := n.(type) {
		case *ast.IfStmt:
			init, cond = n.Init, n.Cond
		case *ast.SwitchStmt:
			init = n.Init
		case *ast.TypeSwitchStmt:
			init = n.Init
		}
		if init != nil && !preparesCondition(init, cond) {
			acts = append(acts, init)
		}
	}
	return acts
}

func preparesCondition(init ast.Stmt, cond ast.Expr) bool {
	assign, ok := init.(*ast.AssignStmt)
	if !ok {
		return false
	}
	if assign.Tok == token.DEFINE {
		return true
	}
	last, ok := assign.Lhs[len(assign.Lhs)-1].(*ast.Ident)
	if assign.Tok != token.ASSIGN || cond == nil || !ok || (last.Name != "err" && last.Name != "ok") {
		return false
	}
	for n := range ast.Preorder(cond) {
		if id, ok := n.(*ast.Ident); ok && id.Name == last.Name {
			return true
		}
	}
	return false
}

func TestHeadersHideNoActs(t *testing.T) {
	fset := token.NewFileSet()
	for _, folder := range allFolders(t) {
		for _, file := range parseFolder(t, fset, folder) {
			for _, act := range hiddenActs(file) {
				t.Errorf("%s: this statement always runs, so give it a line of its own", fset.Position(act.Pos()))
			}
		}
	}
}

func TestHiddenActsAreRecognized(t *testing.T) {
	for header, want := range map[string]int{
		"if x > 0":                    0,
		"if x := f(); x > 0":          0,
		"if x, err = f(); err != nil": 0,
		"switch x := f(); x":          0,
		"if x = nil; y > 0":           1,
		"if x++; x > 0":               1,
		"if f(); x > 0":               1,
		"if err = f(); x > 0":         1,
		"switch err = f(); err":       1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", fmt.Sprintf("package p; func _() { %s {} }", header), 0)
		must(t, err)
		if got := len(hiddenActs(file)); got != want {
			t.Errorf("%q has %d hidden acts, want %d", header, got, want)
		}
	}
}

// maxFilesPerType bounds the files that hold one type's methods. A type that needs more has
// several jobs, and each of them should have a type with its own state.
const maxFilesPerType = 4

func TestNoTypeIsSpreadOverManyFiles(t *testing.T) {
	filesOf := map[string][]string{}
	for _, folder := range allFolders(t) {
		for path, file := range parseFolder(t, token.NewFileSet(), folder) {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			for receiver := range receiverTypes(file) {
				name := folder + "." + receiver
				filesOf[name] = append(filesOf[name], filepath.Base(path))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(filesOf)) {
		if files := filesOf[name]; len(files) > maxFilesPerType {
			slices.Sort(files)
			t.Errorf("%s has methods in %d files, %v; divide its jobs among types", name, len(files), files)
		}
	}
}

// router.DB has far more methods than a type with state of its own should.
func TestTheRoutersFacadeOnlyDelegates(t *testing.T) {
	fset := token.NewFileSet()
	for _, file := range parseFolder(t, fset, "router") {
		for _, decl := range file.Decls {
			if !receiverTypes(&ast.File{Decls: []ast.Decl{decl}})["DB"] {
				continue
			}
			for n := range ast.Preorder(decl) {
				switch n.(type) {
				case *ast.IfStmt, *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt:
					t.Errorf("%s: a method of DB has logic of its own", fset.Position(n.Pos()))
				}
			}
		}
	}
}

// receiverTypes returns the names of the types that have methods in a file.
func receiverTypes(file *ast.File) map[string]bool {
	names := map[string]bool{}
	for _, decl := range file.Decls {
		method, ok := decl.(*ast.FuncDecl)
		if !ok || method.Recv == nil {
			continue
		}
		// The type's name comes first, before any type parameters.
		for n := range ast.Preorder(method.Recv.List[0].Type) {
			if id, ok := n.(*ast.Ident); ok {
				names[id.Name] = true
				break
			}
		}
	}
	return names
}
