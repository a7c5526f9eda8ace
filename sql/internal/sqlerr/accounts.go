package sqlerr

// Errors of accounts and privileges.
var (
	AccountsUnreadable = Kind{1030, "The cluster did not answer, and so the account could not be read"}
	DatabaseForbidden  = Kind{1044, "Access denied for user '%s'@'%s' to database '%s'"}
	AccessDenied       = Kind{1045, "Access denied for user '%s'@'%s' (using password: %s)"}
	NotOwnerOfThread   = Kind{1095, "You are not owner of thread %d"}
	NoSuchGrant        = Kind{1141, "There is no such grant defined for user '%s' on host '%s'"}
	TableForbidden     = Kind{1142, "%s command denied to user '%s'@'%s' for table '%s'"}
	ColumnForbidden    = Kind{1143, "SELECT command denied to user '%s'@'%s' for column '%s' in table '%s'"}
	IllegalGrant       = Kind{1144, "Illegal GRANT/REVOKE command: %s cannot be held on a table"}
	NoSuchTableGrant   = Kind{1147, "There is no such grant defined for user '%s' on host '%s' on table '%s'"}
	NeedsPrivilege     = Kind{1227, "Access denied; you need (at least one of) the %s privilege(s) for this operation"}
	CannotRevokeAll    = Kind{1269, "Can't revoke all privileges for one or more of the requested users"}
	CannotExplain      = Kind{1345, "EXPLAIN/SHOW can not be issued; lacking privileges for underlying table"}
	AccountOperation   = Kind{1396, "Operation %s failed for '%s'@'%s'"}
	GrantToNobody      = Kind{1410, "You are not allowed to create a user with GRANT"}
	NoSuchDefiner      = Kind{1449, "The user specified as a definer ('%s'@'%s') does not exist"}
	AccountNameLength  = Kind{1470, "String '%s' is too long for %s (should be no longer than %d)"}
	PasswordFormat     = Kind{1827, "The password hash doesn't have the expected format."}
	NoSuchAccount      = Kind{3162, "Authorization ID '%s'@'%s' does not exist."}
	AccountIsDefiner   = Kind{4006, "Operation %s failed for '%s'@'%s' as it is referenced as a definer account in a view."}
	AccountExists      = Kind{3163, "Authorization ID '%s'@'%s' already exists."}
)
