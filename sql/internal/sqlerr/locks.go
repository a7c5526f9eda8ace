package sqlerr

// Errors of locks.
var (
	LockedForReading  = Kind{1099, "Table '%s' was locked with a READ lock and can't be updated"}
	LockWaitTimeout   = Kind{1205, "Lock wait timeout exceeded; try restarting transaction"}
	Deadlock          = Kind{1213, "Deadlock found when trying to get lock; try restarting transaction"}
	WrongLockName     = Kind{3057, "Incorrect user-level lock name '%s'. The name is empty, NULL, or can not be expressed in the current character-set."}
	NamedLockDeadlock = Kind{3058, "Deadlock found when trying to get user-level lock; try rolling back transaction/releasing locks and restarting lock acquisition."}
	LockedNoWait      = Kind{3572, "Statement aborted because lock(s) could not be acquired immediately and NOWAIT is set."}
	LongLockName      = Kind{4163, "User-level lock name '%s' should not exceed %d characters."}
)
