package conformance

// excuses is how the names of the cases that fail start, by the reason that they do.
var excuses = map[string][]string{
	"triggers, stored procedures and events are refused": {
		"ColumnDefaults/Stored_procedures_are_not_valid",
		"CreateTable/event_contains",
		"CreateTable/trigger_contains",
		"GeneratedColumns/virtual_column_in_triggers",
		"InsertInto/insert_scripts/insert...returning_works_with_after_triggers",
		"InsertInto/insert_scripts/insert...returning_works_with_before_triggers",
		"Scripts/Stored_procedure_containing_a_transaction",
		"Scripts/update_join_with_update_trigger",
		"Truncate/Naked_DELETE_with_ON_DELETE_Triggers",
		"Truncate/ON_DELETE_Triggers",
		"Update/UPDATE_join_–_multiple_tables,_with_trigger",
		"Update/UPDATE_join_–_multiple_tables_with_same_column_names_with_triggers",
		"Update/UPDATE_join_–_multiple_tables_with_triggers",
		"Views/event_contains",
		"Views/trigger_contains",
	},
	"named locks are refused, since each frontend would have its own": {
		"Queries/select_GET_LOCK(",
		"Queries/Select_IS_FREE_LOCK(",
		"Queries/Select_IS_USED_LOCK(",
		"Queries/Select_RELEASE_",
	},
	"global variables cannot be set, since each frontend would have its own": {
		"Collations/setting_charset/collation_sets_the_other/select_@@global.",
		"Collations/setting_charset/collation_sets_the_other/set_@@global.",
		"Scripts/UUID_SHORT()_function_returns_64-bit_unsigned_integers_with_proper_construction/SET_@@global.",
		"Scripts/validate_password_strength_and_validate_password.",
	},
	"full-text indexes are refused": {
		"JoinOps/MATCH_AGAINST",
		"Scripts/aggregate_function_with_match",
	},
	"writing a file on the server is refused": {
		"Scripts/Test_cases_on_select_into_statement/SELECT_id_INTO_DUMPFILE",
	},
	"there are no logs to flush, and no mysql database": {
		"Queries/flush_",
		"Queries/SHOW_DATABASES",
		"Queries/SHOW_SCHEMAS",
	},
	"a foreign key is refused unless one index of its parent lists all of its columns": {
		"ForeignKeys/Referenced_index_includes_implicit_primary_key_columns/",
	},
	"it expects another backend's plan": {
		"Collations/LIKE_with_a_constant_prefix_drops_the_LIKE_only_for_a_binary_collation/",
		"IndexPrefix/unique_indexes_on_TEXT/BLOB_columns_with_no_prefix_length_(MariaDB_compatibility)/select_t.col1_from_t_order_by",
		"IndexedExpressions/joins:_three_table_join/",
		"IndexedExpressions/multiple_expressions:_plan_proof_--_all_three",
		"IndexedExpressions/multiple_expressions:_plan_proof_--_composite_range",
		"Queries/explain_plan_select_count(*)",
	},
	"it expects TRUNCATE to count rows, where MySQL too reports none": {
		"AddDropPks/Drop_primary_key_for_table_with_multiple_primary_key_columns/truncate",
		"Truncate/Standard_TRUNCATE",
		"Truncate/auto_increment_column",
	},
	"it expects a SUM of integers to be a DOUBLE, where MySQL too gives a DECIMAL": {
		"CreateTable/CREATE_TABLE_t1_as_select_s,_sum(i)",
		"CreateTable/create_table_columns_from_aggregate_functions/show_create_table_t2",
		"JoinOps/4-way_join_tests/hash_join:_select_sum(x.i)_+",
		"JoinOps/4-way_join_tests/inner_join:_select_sum(x.i)_+",
		"JoinOps/4-way_join_tests/lookup_join:_select_sum(x.i)_+",
		"JoinOps/4-way_join_tests/merge_join:_select_sum(x.i)_+",
		"JoinOps/4-way_join_tests/partial_join:_select_sum(x.i)_+",
		"JoinOps/4-way_join_tests/rangeHeap_join:_select_sum(x.i)_+",
		"Queries/SELECT_SUM(0)_*_-1",
		"Queries/SELECT_SUM(i)_+_1,",
		"Queries/SELECT_pk_DIV_2,_SUM(`c3`)_+",
		"Queries/SELECT_pk_DIV_2,_SUM(c3)_+",
		"Queries/with_recursive_t_(n)_as_(select_sum(1)_from_dual_union_all_select_n+1",
		"Scripts/Run_through_some_complex_queries_with_DISTINCT_and_aggregates/SELECT_SUM(_DISTINCT_+_col1_)_*",
	},
	"it expects a limit on a row's declared width, where shardd limits its stored size": {
		"AlterTable/multi_alter_with_invalid_schemas/alter_table_t_add_column_b_varchar",
	},
	"it expects table options that only Dolt has": {
		"CreateTable/CREATE_TABLE_t1_(pk_int_primary_key)_TARGET_ROW_SIZE",
		"CreateTable/CREATE_TABLE_t1_(pk_int_primary_key)_TOAST_TUPLE_TARGET",
	},
	"an insert reserves AUTO_INCREMENT values for all of its rows, and so can leave a gap": {
		"InsertInto/insert_scripts/sql_mode=NO_auto_value_ON_ZERO/select_auto_increment",
	},
	"AUTO_INCREMENT stops at 2^63-1": {
		"Scripts/unsigned_int_with_auto_increment/show_create_table_bigint_tbl",
	},
}
