package access

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/catalog"
)

// HashPassword returns what mysql_native_password stores of a password.
func HashPassword(password string) string {
	if password == "" {
		return ""
	}
	once := sha1.Sum([]byte(password))
	return fmt.Sprintf("*%X", sha1.Sum(once[:]))
}

var passwordHash = regexp.MustCompile(`^(\*[0-9A-Fa-f]{40})?$`)

// Login is a client's claim to be a user.
type Login struct {
	User string
	From netip.Addr
	// Proof is the client's answer to Salt. It is empty if the client has no password.
	Salt, Proof []byte
}

// Proves reports whether the client knows the password that has a hash. An account without
// a password admits only clients on loopback.
func (l Login) Proves(hash string) bool {
	if hash == "" {
		return len(l.Proof) == 0 && l.From.IsLoopback()
	}
	stored, err := hex.DecodeString(hash[1:])
	return err == nil && len(l.Proof) == sha1.Size && mysql.VerifyHashedMysqlNativePassword(l.Proof, l.Salt, stored)
}

// Account returns the user's stored account whose host is the most specific for the client, or nil.
func (l Login) Account(c *catalog.Catalog) (found *catalog.Account) {
	best := -1
	for _, account := range c.Accounts() {
		if account.User == l.User && l.isFrom(account.Host) && hostSpecificity(account.Host) > best {
			found, best = account, hostSpecificity(account.Host)
		}
	}
	return found
}

const localhost = "localhost"

func (l Login) isFrom(host string) bool {
	if network, err := netip.ParsePrefix(host); err == nil {
		return network.Contains(l.From)
	}
	return host == localhost && l.From.IsLoopback() || matches(host, l.From.String())
}

// hostSpecificity puts single hosts first, then networks from the smallest, then patterns.
func hostSpecificity(host string) int {
	if network, err := netip.ParsePrefix(host); err == nil {
		return exact - 1 - (network.Addr().BitLen() - network.Bits())
	}
	return specificity(host)
}

// isAddress reports whether an account's host can be matched without asking for clients' names.
func isAddress(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	_, notNetwork := netip.ParsePrefix(host)
	digits := "0123456789."
	if strings.Contains(host, ":") {
		digits += "abcdef:"
	}
	pattern := specificity(host) != exact && strings.Trim(host, digits+"%_") == ""
	return host == localhost || notAddress == nil || notNetwork == nil || pattern
}
