package catalog

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
)

// AccountName is a user, whose case counts, and the pattern of the hosts that it may connect from.
type AccountName struct{ User, Host string }

// Root is the account that holds every privilege. It is not stored: each frontend has its password.
var Root = AccountName{"root", "%"}

// Quoted returns the name as SQL spells it.
func (a AccountName) Quoted() string { return Quote(a.User) + "@" + Quote(a.Host) }

func (a AccountName) String() string { return a.User + "@" + a.Host }

// Name returns the name of the account's entry. It lies in the database without a name, which cannot exist.
func (a AccountName) Name() Name { return Name{table: a.Quoted()} }

// Account is who may log in, and what they may do.
type Account struct {
	AccountName
	// PasswordHash is as mysql_native_password makes it, or empty for no password.
	PasswordHash string  `json:",omitempty"`
	Grants       []Grant `json:",omitempty"`
}

// Grant is what an account holds at one level.
type Grant struct {
	Level
	Privileges Privileges
}

// Level is one table, the databases that match a pattern of LIKE if Table is empty, or
// everything if Database is empty too. Both are in lower case.
type Level struct {
	Database string `json:",omitempty"`
	Table    string `json:",omitempty"`
}

// Privileges is a set of privileges. It is stored as a list of their names.
type Privileges uint64

// PrivilegesOf returns the set of some privileges.
func PrivilegesOf(each ...sql.PrivilegeType) (set Privileges) {
	for _, p := range each {
		set |= 1 << p
	}
	return set
}

// AllPrivileges is every privilege, with GRANT OPTION.
const AllPrivileges Privileges = 1<<(sql.PrivilegeType_DropRole+1) - 1

// Names returns the privileges in the order in which MySQL prints them.
func (set Privileges) Names() (names []string) {
	for p := sql.PrivilegeType_Select; p <= sql.PrivilegeType_DropRole; p++ {
		if set&PrivilegesOf(p) != 0 {
			names = append(names, p.String())
		}
	}
	return names
}

// MarshalText is as encoding.TextMarshaler asks.
func (set Privileges) MarshalText() ([]byte, error) {
	return []byte(strings.Join(set.Names(), ",")), nil
}

// UnmarshalText is as encoding.TextUnmarshaler asks.
func (set *Privileges) UnmarshalText(text []byte) error {
	*set = 0
	for name := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		p, known := sql.PrivilegeTypeFromString(name)
		if !known {
			return fmt.Errorf("unknown privilege %q", name)
		}
		*set |= PrivilegesOf(p)
	}
	return nil
}

// Security says whose privileges a view's query runs with.
type Security struct {
	// Definer is zero for root.
	Definer AccountName `json:",omitzero"`
	// Invoker is set if those are not the definer's, but of whoever reads the view.
	Invoker bool `json:",omitempty"`
}

// DefinedBy returns the view's definer.
func (s Security) DefinedBy() AccountName { return cmp.Or(s.Definer, Root) }

// SecurityType returns the word that follows SQL SECURITY.
func (s Security) SecurityType() string {
	if s.Invoker {
		return "INVOKER"
	}
	return "DEFINER"
}

// Accounts returns the stored accounts, in order.
func (c *Catalog) Accounts() (accounts []*Account) {
	for _, e := range c.list(func(_ Name, e Entry) bool { return e.Account != nil }) {
		accounts = append(accounts, e.Account)
	}
	return accounts
}
