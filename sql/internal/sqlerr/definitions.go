package sqlerr

// Errors of defining columns.
var (
	WrongSpecifier      = Kind{1063, "Incorrect column specifier for column '%s'"}
	InvalidDefault      = Kind{1067, "Invalid default value for '%s'"}
	ColumnTooLong       = Kind{1074, "Column length too big for column '%s' (max = %d); use BLOB or TEXT instead"}
	DropsAllColumns     = Kind{1090, "You can't delete all columns with ALTER TABLE; use DROP TABLE instead"}
	CantDrop            = Kind{1091, "Can't DROP '%s'; check that column/key exists"}
	TooManyMembers      = Kind{1097, "Too many strings for column %s and SET"}
	BlobDefault         = Kind{1101, "BLOB, TEXT, GEOMETRY or JSON column '%s' can't have a default value"}
	NoColumns           = Kind{1113, "A table must have at least 1 column"}
	TooManyColumns      = Kind{1117, "Too many columns"}
	RowTooLarge         = Kind{1118, "Row size too large. The maximum row size for the used table type, not counting BLOBs, is 65535. You have to change some columns to TEXT or BLOBs"}
	InvalidNull         = Kind{1138, "Invalid use of NULL value"}
	DuplicateMember     = Kind{1291, "Column '%s' has duplicated value '%s' in %s"}
	InvalidOnUpdate     = Kind{1294, "Invalid ON UPDATE clause for '%s' column"}
	VariableInView      = Kind{1351, "View's SELECT contains a variable or parameter"}
	IllegalMember       = Kind{1367, "Illegal set '%s' value found during parsing"}
	ScaleTooLarge       = Kind{1425, "Too big scale %d specified for column '%s'. Maximum is 30."}
	PrecisionTooLarge   = Kind{1426, "Too-big precision %d specified for '%s'. Maximum is %d."}
	ScaleAbovePrecision = Kind{1427, "For float(M,D), double(M,D) or decimal(M,D), M must be >= D (column '%s')."}
	WidthTooLarge       = Kind{1439, "Display width out of range for column '%s' (max = %d)"}
	InvalidSize         = Kind{3013, "Invalid size for column '%s'."}
)

// Errors of defining keys.
var (
	TwoPrimaryKeys      = Kind{1068, "Multiple primary key defined"}
	TooManyKeys         = Kind{1069, "Too many keys specified; max %d keys allowed"}
	TooManyKeyParts     = Kind{1070, "Too many key parts specified; max %d parts allowed"}
	KeyTooLong          = Kind{1071, "Specified key was too long; max key length is %d bytes"}
	UnknownKeyColumn    = Kind{1072, "Key column '%s' doesn't exist in table"}
	WrongAutoKey        = Kind{1075, "Incorrect table definition; there can be only one auto column and it must be defined as a key"}
	WrongPrefix         = Kind{1089, "Incorrect prefix key; the used key part isn't a string, or the used length is longer than the key part"}
	UnindexableColumn   = Kind{1167, "The used storage engine can't index column '%s'"}
	BlobKey             = Kind{1170, "BLOB/TEXT column '%s' used in key specification without a key length"}
	NullInPrimaryKey    = Kind{1171, "All parts of a PRIMARY KEY must be NOT NULL; if you need NULL in a key, use UNIQUE instead"}
	EmptyKeyPart        = Kind{1391, "Key part '%s' length cannot be 0"}
	JSONKey             = Kind{3152, "JSON column '%s' supports indexing only via generated columns on a specified JSON path."}
	JSONExpressionKey   = Kind{3753, "Cannot create a functional index on a function that returns a JSON or GEOMETRY value."}
	ExpressionInPrimary = Kind{3756, "The primary key cannot be a functional index"}
	BlobExpressionKey   = Kind{3757, "Cannot create a functional index on an expression that returns a BLOB or TEXT. Please consider using CAST."}
	ColumnAsExpression  = Kind{3762, "Functional index on a column is not allowed. Consider using a regular index instead."}
)

// Errors of defining foreign keys.
var (
	CannotAddForeignKey  = Kind{1215, "Cannot add foreign key constraint"}
	ForeignKeyMismatch   = Kind{1239, "Incorrect foreign key definition for '%s': Key reference and table reference don't match"}
	IndexIsNeeded        = Kind{1553, "Cannot drop index '%s': needed in a foreign key constraint"}
	TruncatesParent      = Kind{1701, "Cannot truncate a table referenced in a foreign key constraint (%s)"}
	NoParentIndex        = Kind{1822, "Failed to add the foreign key constraint. Missing index for constraint '%s' in the referenced table '%s'"}
	NoParentTable        = Kind{1824, "Failed to open the referenced table '%s'"}
	DuplicateForeignKey  = Kind{1826, "Duplicate foreign key constraint name '%s'"}
	DropsChildColumn     = Kind{1828, "Cannot drop column '%s': needed in a foreign key constraint '%s'"}
	DropsParentColumn    = Kind{1829, "Cannot drop column '%s': needed in a foreign key constraint '%s' of table '%s'"}
	SetsNotNull          = Kind{1830, "Column '%s' cannot be NOT NULL: needed in a foreign key constraint '%s' SET NULL"}
	ChangesChildColumn   = Kind{1832, "Cannot change column '%s': used in a foreign key constraint '%s'"}
	ChangesParentColumn  = Kind{1833, "Cannot change column '%s': used in a foreign key constraint '%s' of table '%s'"}
	CopyRenamesColumn    = Kind{1846, "ALGORITHM=COPY is not supported. Reason: Columns participating in a foreign key are renamed. Try ALGORITHM=INPLACE."}
	ActionOnGenerated    = Kind{3104, "Cannot define foreign key with %s clause on a generated column."}
	DropsParent          = Kind{3730, "Cannot drop table '%s' referenced by a foreign key constraint '%s' on table '%s'."}
	VirtualForeignKey    = Kind{3733, "Foreign key '%s' uses virtual column '%s' which is not supported."}
	NoParentColumn       = Kind{3734, "Failed to add the foreign key constraint. Missing column '%s' for constraint '%s' in the referenced table '%s'"}
	IncompatibleColumns  = Kind{3780, "Referencing column '%s' and referenced column '%s' in foreign key constraint '%s' are incompatible."}
	CheckOnActedColumn   = Kind{3823, "Column '%s' cannot be used in a check constraint '%s': needed in a foreign key constraint '%s' referential action."}
	NoUniqueKeyForParent = Kind{6125, "Failed to add the foreign key constraint. Missing unique key for constraint '%s' in the referenced table '%s'"}
)

// Errors of the expressions in a definition. Each takes the name of what has the expression.
var (
	GeneratedDisallowed = Kind{3102, "Expression of generated column '%s' contains a disallowed function."}
	GeneratedMisuse     = Kind{3106, "'%s' is not supported for generated columns."}
	GeneratedTooEarly   = Kind{3107, "Generated column '%s' can refer only to generated columns defined prior to it."}
	GeneratedDepends    = Kind{3108, "Column '%s' has a generated column dependency."}
	GeneratedFromAuto   = Kind{3109, "Generated column '%s' cannot refer to auto-increment column."}
	GeneratedUnstable   = Kind{3763, "Expression of generated column '%s' contains a disallowed function."}
	IndexFromAuto       = Kind{3754, "Functional index '%s' cannot refer to an auto-increment column."}
	IndexDisallowed     = Kind{3758, "Expression of functional index '%s' contains a disallowed function."}
	IndexDepends        = Kind{3837, "Column '%s' has a functional index dependency and cannot be dropped or renamed."}
	DefaultTooEarly     = Kind{3767, "Default value expression of column '%s' cannot refer to a column defined after it if that column is a generated column or has an expression as default value."}
	DefaultFromAuto     = Kind{3768, "Default value expression of column '%s' cannot refer to an auto-increment column."}
	DefaultDisallowed   = Kind{3769, "Default value expression of column '%s' contains a disallowed function."}
	DefaultDepends      = Kind{3766, "Column '%s' has a default value expression dependency and cannot be dropped or renamed."}
	DefaultVariable     = Kind{3772, "Default value expression of column '%s' cannot refer user or system variables."}
	CheckNotBoolean     = Kind{3812, "An expression of non-boolean type specified to a check constraint '%s'."}
	CheckOfOtherColumn  = Kind{3813, "Column check constraint '%s' references other column."}
	CheckUnstable       = Kind{3814, "An expression of a check constraint '%s' contains disallowed function."}
	CheckDisallowed     = Kind{3815, "An expression of a check constraint '%s' contains disallowed function."}
	CheckVariable       = Kind{3816, "An expression of a check constraint '%s' cannot refer to a user or system variable."}
	CheckFromAuto       = Kind{3818, "Check constraint '%s' cannot refer to an auto-increment column."}
	CheckUnknownColumn  = Kind{3820, "Check constraint '%s' refers to non-existing column '%s'."}
	UnknownCheck        = Kind{3821, "Check constraint '%s' is not found in the table."}
	DuplicateCheck      = Kind{3822, "Duplicate check constraint name '%s'."}
	AmbiguousConstraint = Kind{3939, "Table has multiple constraints with the name '%s'. Use constraint specific 'DROP' clause."}
	UnknownConstraint   = Kind{3940, "Constraint '%s' does not exist."}
	CheckDepends        = Kind{3959, "Check constraint '%s' uses column '%s', hence column cannot be dropped or renamed."}
)
