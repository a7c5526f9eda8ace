package access

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// IsAccountChange reports whether a statement is for Run.
func IsAccountChange(statement ast.Statement) bool {
	switch n := statement.(type) {
	case *ast.CreateUser, *ast.DropUser, *ast.RenameUser, *ast.GrantPrivilege, *ast.RevokePrivilege:
		return true
	case *ast.DDL:
		return !n.User.IsEmpty()
	case *ast.Flush:
		return n.Option != nil && strings.EqualFold(n.Option.Name, "privileges")
	}
	return false
}

// Run runs a statement that changes accounts, if the caller may. FLUSH PRIVILEGES has nothing to do.
func Run(ctx *sql.Context, t *txn.Txn, statement ast.Statement, text tree.Text) error {
	c, err := t.Catalog(ctx)
	if err != nil {
		return err
	}
	a := administrator{guard: newGuard(ctx, c), ctx: ctx, txn: t}
	switch n := statement.(type) {
	case *ast.CreateUser:
		return a.create(n, text)
	case *ast.DDL:
		return a.alter(n)
	case *ast.RenameUser:
		return a.rename(n)
	case *ast.DropUser:
		return a.drop(n)
	case *ast.GrantPrivilege:
		return a.grant(n)
	case *ast.RevokePrivilege:
		return a.revoke(n)
	}
	return nil
}

// administrator runs one statement that changes accounts. Its guard has the caller's rights from before that.
type administrator struct {
	guard
	ctx *sql.Context
	txn *txn.Txn
}

const maxUser, maxHost = 32, 255

func nameOf(n ast.AccountName) catalog.AccountName {
	return catalog.AccountName{User: n.Name, Host: cmp.Or(strings.ToLower(n.Host), "%")}
}

// open returns a copy of a stored account as the statement has left it so far, or nil.
func (a administrator) open(name catalog.AccountName) (*catalog.Account, error) {
	if name.User == catalog.Root.User {
		return nil, supported.Refusal("changing root, whose password is that of --password-file,")
	}
	c, err := a.txn.Catalog(a.ctx)
	if err != nil || find(c, name) == nil {
		return nil, err
	}
	return new(*find(c, name)), nil
}

func (a administrator) save(account *catalog.Account) error {
	return a.txn.Editor.Define(a.ctx, account.Name(), catalog.Entry{Account: account})
}

func (a administrator) warn(level string, e *mysql.SQLError) {
	a.ctx.Session.Warn(&sql.Warning{Level: level, Code: e.Num, Message: e.Message})
}

// failUnless returns the failure of an operation or, if that has IF EXISTS or IF NOT EXISTS, notes its reason.
func (a administrator) failUnless(conditional bool, operation string, reason sqlerr.Kind, name catalog.AccountName) error {
	if !conditional {
		return sqlerr.AccountOperation.New(operation, name.User, name.Host)
	}
	a.warn("Note", reason.New(name.User, name.Host))
	return nil
}

// checkViews keeps all but SUPER from changing whose privileges a view runs with, by giving or taking its definer's name.
func (a administrator) checkViews(operation string, name catalog.AccountName) error {
	if a.rights.Global()&Super != 0 {
		return nil
	}
	for _, database := range a.catalog.Databases() {
		for _, e := range a.catalog.Within(database.Name) {
			if e.View != nil && e.View.Definer == name {
				return sqlerr.AccountIsDefiner.New(operation, name.User, name.Host)
			}
		}
	}
	return nil
}

func checkNewName(name catalog.AccountName) error {
	switch {
	case utf8.RuneCountInString(name.User) > maxUser:
		return sqlerr.AccountNameLength.New(name.User, "user name", maxUser)
	case len(name.Host) > maxHost:
		return sqlerr.AccountNameLength.New(name.Host, "host name", maxHost)
	case name.User == "" || !utf8.ValidString(name.User):
		return supported.Refusal("a user whose name is empty, or is not text,")
	case !isAddress(name.Host):
		return supported.Refusal(fmt.Sprintf("the host '%s', which is not localhost, an address, a pattern of addresses or a network such as 10.0.0.0/8,", name.Host))
	}
	return nil
}

// hashOf returns the hash of the password that IDENTIFIED gives.
func hashOf(given *ast.Authentication) (string, error) {
	switch {
	case given == nil:
		return "", nil
	case given.RandomPassword:
		return "", supported.Refusal("RANDOM PASSWORD")
	case given.Plugin != "" && !strings.EqualFold(given.Plugin, string(mysql.MysqlNativePassword)):
		return "", supported.Refusal("IDENTIFIED WITH " + given.Plugin + ", unlike mysql_native_password,")
	case !passwordHash.MatchString(given.Identity):
		return "", sqlerr.PasswordFormat.New()
	}
	return cmp.Or(strings.ToUpper(given.Identity), HashPassword(given.Password)), nil
}

func (a administrator) create(n *ast.CreateUser, text tree.Text) error {
	if err := a.needGlobal(CreateUser); err != nil {
		return err
	}
	if n.TLSOptions != nil || n.AccountLimits != nil || n.PasswordOptions != nil || text.Has(ast.PASSWORD, ast.EXPIRE) || n.Locked || n.Attribute != "" || len(n.DefaultRoles) > 0 {
		return supported.Refusal("CREATE USER with anything but names and passwords")
	}
	for _, user := range n.Users {
		if user.Auth2 != nil || user.AuthInitial != nil {
			return supported.Refusal("more than one factor of authentication")
		}
		name := nameOf(user.AccountName)
		hash, invalid := hashOf(user.Auth1)
		taken, err := a.open(name)
		err = cmp.Or(err, checkNewName(name), invalid)
		switch {
		case err != nil:
		case taken != nil:
			err = a.failUnless(n.IfNotExists, "CREATE USER", sqlerr.AccountExists, name)
		default:
			err = cmp.Or(a.checkViews("CREATE USER", name), a.save(&catalog.Account{AccountName: name, PasswordHash: hash}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alter changes a password. Anyone may change their own.
func (a administrator) alter(n *ast.DDL) error {
	name := nameOf(n.User)
	if name != a.account {
		if err := a.needGlobal(CreateUser); err != nil {
			return err
		}
	}
	if n.AccountLimits != nil || n.Authentication == nil {
		return supported.Refusal("ALTER USER with anything but a password")
	}
	account, err := a.open(name)
	if err != nil {
		return err
	}
	if account == nil {
		return a.failUnless(n.IfExists, "ALTER USER", sqlerr.NoSuchAccount, name)
	}
	account.PasswordHash, err = hashOf(n.Authentication)
	if err != nil {
		return err
	}
	return a.save(account)
}

func (a administrator) rename(n *ast.RenameUser) error {
	if err := a.needGlobal(CreateUser); err != nil {
		return err
	}
	for _, pair := range n.Accounts {
		from, to := nameOf(pair.From), nameOf(pair.To)
		account, fromErr := a.open(from)
		taken, toErr := a.open(to)
		if err := cmp.Or(fromErr, toErr, checkNewName(to), a.checkViews("RENAME USER", from), a.checkViews("RENAME USER", to)); err != nil {
			return err
		}
		if account == nil || taken != nil {
			return sqlerr.AccountOperation.New("RENAME USER", from.User, from.Host)
		}
		account.AccountName = to
		if err := cmp.Or(a.txn.Editor.Define(a.ctx, from.Name(), catalog.Entry{}), a.save(account)); err != nil {
			return err
		}
	}
	return nil
}

func (a administrator) drop(n *ast.DropUser) error {
	if err := a.needGlobal(CreateUser); err != nil {
		return err
	}
	for _, user := range n.AccountNames {
		account, err := a.open(nameOf(user))
		switch {
		case err != nil:
		case account == nil:
			err = a.failUnless(n.IfExists, "DROP USER", sqlerr.NoSuchAccount, nameOf(user))
		default:
			err = cmp.Or(a.checkViews("DROP USER", account.AccountName), a.txn.Editor.Define(a.ctx, account.Name(), catalog.Entry{}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// SecurityOf returns whose privileges a new view is to run with. Only SUPER may name another definer than itself.
func SecurityOf(ctx *sql.Context, c *catalog.Catalog, spec *ast.ViewSpec) (catalog.Security, error) {
	g := newGuard(ctx, c)
	s := catalog.Security{Definer: g.account, Invoker: strings.EqualFold(spec.Security, "invoker")}
	if spec.Definer != "" {
		parsed, err := ast.Parse("DROP USER " + spec.Definer) // The parser has printed the name, and does not keep its parts.
		if err != nil {
			return s, err
		}
		s.Definer = nameOf(parsed.(*ast.DropUser).AccountNames[0])
	}
	if s.Definer != g.account {
		if err := g.needGlobal(Super); err != nil {
			return s, err
		}
	}
	if s.Definer.User == catalog.Root.User { // A dump from MySQL has root@localhost.
		s.Definer = catalog.AccountName{}
	}
	return s, nil
}
