package sqlerr

import (
	"errors"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/analyzer/analyzererrors"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/vitess/go/mysql"
)

// engineKind is a kind of error that the engine raises.
type engineKind interface{ Is(error) bool }

// engineNumbers is MySQL's numbers for the errors that the engine gives none, or another.
var engineNumbers = map[int][]engineKind{
	1046: {sql.ErrNoDatabaseSelected},
	1050: {sql.ErrTableAlreadyExists},
	1051: {sql.ErrUnknownTable},
	1052: {sql.ErrAmbiguousColumnName, sql.ErrAmbiguousColumnOrAliasName, sql.ErrAmbiguousColumnInOrderBy},
	1054: {sql.ErrColumnNotFound, sql.ErrTableColumnNotFound, sql.ErrMisusedAlias},
	1055: {analyzererrors.ErrValidationGroupBy, analyzererrors.ErrValidationGroupByOrderBy},
	1060: {sql.ErrDuplicateColumn, sql.ErrColumnExists},
	1064: {sql.ErrSyntaxError, sql.ErrInvalidSyntax, sql.ErrInvalidTypeForLimit, sql.ErrUnboundPreparedStatementVariable},
	1066: {sql.ErrDuplicateAliasOrTable},
	1096: {sql.ErrNoTablesUsed},
	1111: {sql.ErrAggregationUnsupported},
	1115: {sql.ErrCharSetUnknown},
	1172: {sql.ErrMoreThanOneRow},
	1193: {sql.ErrUnknownSystemVariable},
	1210: {sql.ErrInvalidArgument, sql.ErrInvalidArgumentDetails, sql.ErrInvalidArgumentType},
	1222: {sql.ErrColumnNumberDoesNotMatch, planbuilder.ErrUnionSchemasDifferentLength},
	1231: {sql.ErrInvalidSystemVariableValue},
	1235: {
		sql.ErrUnsupportedFeature, sql.ErrUnsupportedSyntax, sql.ErrUnsupportedJoinFactorCount,
		sql.ErrCharSetNotYetImplementedTemp, sql.ErrCollationNotYetImplementedTemp,
	},
	1238: {sql.ErrSystemVariableGlobalOnly, sql.ErrSystemVariableSessionOnly, sql.ErrSystemVariableReadOnly},
	1250: {planbuilder.ErrQualifiedOrderBy},
	1253: {sql.ErrCollationInvalidForCharSet},
	1264: {sql.ErrValueOutOfRange},
	1267: {sql.ErrCollationIllegalMix},
	1273: {sql.ErrCollationUnknown},
	1298: {sql.ErrInvalidTimeZone},
	1305: {sql.ErrSavepointDoesNotExist, sql.ErrFunctionNotFound},
	1347: {sql.ErrExpectedTableFoundView},
	1353: {sql.ErrColumnCountMismatch},
	1356: {sql.ErrInvalidRefInView},
	1582: {sql.ErrInvalidArgumentNumber},
	3140: {sql.ErrInvalidJson},
	3146: {sql.ErrInvalidJSONArgument},
	3158: {sql.ErrJSONObjectAggNullKey},
	3568: {sql.ErrUnresolvedTableLock},
	3573: {sql.ErrRecursiveCTEMissingUnion},
	3579: {sql.ErrUnknownWindowName},
	3580: {sql.ErrCircularWindowInheritance},
	3582: {sql.ErrCannotCopyWindowFrame},
	3593: {sql.ErrWindowUnsupported},
	3636: {sql.ErrCteRecursionLimitExceeded},
}

// From returns an error as a client is to get it.
func From(err error) *mysql.SQLError {
	if wrapped, ok := errors.AsType[sql.WrappedInsertError](err); ok {
		err = wrapped.Cause
	}
	found, numbered := errors.AsType[*mysql.SQLError](err)
	if !numbered {
		found = sql.CastSQLError(err)
		for number, kinds := range engineNumbers {
			for _, kind := range kinds {
				if kind.Is(err) {
					found.Num = number
				}
			}
		}
	}
	cast := *found
	if cast.State == "" || cast.State == mysql.SSUnknownSQLState {
		cast.State = state(cast.Num)
	}
	return &cast
}
