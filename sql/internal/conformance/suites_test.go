// Package conformance runs go-mysql-server's own suites on shardd.
package conformance

import (
	"testing"

	"github.com/dolthub/go-mysql-server/enginetest"
)

type suites map[string]func(*testing.T, enginetest.Harness)

// groups is the suites, by what they test. No name is in two.
var groups = map[string]suites{
	"queries": {
		"Queries":        enginetest.TestQueries,
		"OrderByGroupBy": enginetest.TestOrderByGroupBy,
		"Blobs":          enginetest.TestBlobs,
		"Views":          enginetest.TestViews,
		"Collations":     enginetest.TestCharsetCollationEngine,
	},
	"joins": {
		"JoinQueries": enginetest.TestJoinQueries,
		"JoinOps":     func(t *testing.T, h enginetest.Harness) { enginetest.TestJoinOps(t, h, enginetest.DefaultJoinOpTests) },
	},
	"writes": {
		"InsertInto":       enginetest.TestInsertInto,
		"InsertIgnoreInto": enginetest.TestInsertIgnoreInto,
		"InsertKeyless":    enginetest.TestInsertDuplicateKeyKeyless,
		"IgnoreKeyless":    enginetest.TestIgnoreIntoWithDuplicateUniqueKeyKeyless,
		"InsertErrors":     enginetest.TestInsertIntoErrors,
		"InsertSpatial":    enginetest.TestSpatialInsertInto,
		"ReplaceInto":      enginetest.TestReplaceInto,
		"Update":           enginetest.TestUpdate,
		"UpdateIgnore":     enginetest.TestUpdateIgnore,
		"UpdateErrors":     enginetest.TestUpdateErrors,
		"Delete":           enginetest.TestDelete,
		"DeleteErrors":     enginetest.TestDeleteErrors,
		"ChecksOnInsert":   enginetest.TestChecksOnInsert,
		"ChecksOnUpdate":   enginetest.TestChecksOnUpdate,
	},
	"indexes": {
		"ComplexIndexQueries": enginetest.TestComplexIndexQueries,
		"Indexes":             enginetest.TestIndexes,
		"IndexPrefix":         enginetest.TestIndexPrefix,
		"NullRanges":          enginetest.TestNullRanges,
		"IndexedExpressions":  enginetest.TestIndexedExpressions,
	},
	"schemas": {
		"CreateTable":      enginetest.TestCreateTable,
		"AlterTable":       enginetest.TestAlterTable,
		"AddColumn":        enginetest.TestAddColumn,
		"ModifyColumn":     enginetest.TestModifyColumn,
		"DropColumn":       enginetest.TestDropColumn,
		"RenameColumn":     enginetest.TestRenameColumn,
		"RenameTable":      enginetest.TestRenameTable,
		"AddDropPks":       enginetest.TestAddDropPks,
		"Truncate":         enginetest.TestTruncate,
		"ForeignKeys":      enginetest.TestForeignKeys,
		"ColumnDefaults":   enginetest.TestColumnDefaults,
		"GeneratedColumns": enginetest.TestGeneratedColumns,
	},
	"scripts": {"Scripts": enginetest.TestScripts},
}
