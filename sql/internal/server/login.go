package server

import (
	"context"
	"net"

	"github.com/dolthub/vitess/go/mysql"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
)

// authenticator lets clients log in by mysql_native_password. It runs on the goroutine of each
// connection, and never changes.
type authenticator struct {
	store *txn.Store
	// rootHash is of the frontend's own password, so that root can log in while the cluster is down.
	rootHash string
}

// identity is the account that a connection has logged in to.
type identity catalog.AccountName

func (i identity) Get() *querypb.VTGateCallerID { return &querypb.VTGateCallerID{Username: i.User} }

func (a authenticator) AuthMethods() []mysql.AuthMethod {
	return []mysql.AuthMethod{mysql.NewMysqlNativeAuthMethod(a, a)}
}

func (authenticator) DefaultAuthMethodDescription() mysql.AuthMethodDescription {
	return mysql.MysqlNativePassword
}

// HandleUser takes every user, so that an unknown one fails just as a wrong password does.
func (authenticator) HandleUser(string, net.Addr) bool { return true }

func (a authenticator) UserEntryWithHash(_ *mysql.Conn, salt []byte, user string, proof []byte, from net.Addr) (mysql.Getter, error) {
	login := access.Login{User: user, From: from.(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone(""), Salt: salt, Proof: proof}
	account, err := a.account(login)
	if err != nil {
		return nil, sqlerr.AccountsUnreadable.New()
	}
	if account != nil && login.Proves(account.PasswordHash) {
		return identity(account.AccountName), nil
	}
	usedPassword := "YES"
	if len(proof) == 0 {
		usedPassword = "NO"
	}
	return nil, sqlerr.AccessDenied.New(user, login.From, usedPassword)
}

func (a authenticator) account(login access.Login) (*catalog.Account, error) {
	if login.User == catalog.Root.User {
		return &catalog.Account{AccountName: catalog.Root, PasswordHash: a.rootHash}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout/2) // There is then time to tell the client.
	defer cancel()
	c, err := a.store.Present().Catalog(ctx)
	if err != nil {
		return nil, err
	}
	return login.Account(c), nil
}
