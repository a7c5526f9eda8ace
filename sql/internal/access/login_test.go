package access

import (
	"net/netip"
	"testing"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/catalog"
)

func TestPatterns(t *testing.T) {
	for pattern, names := range map[string]map[string]bool{
		`shop`:    {"shop": true, "shops": false, "sho": false, "": false},
		`%`:       {"": true, "é": true},
		`a_c`:     {"abc": true, "aéc": true, "ac": false},
		`a\_c`:    {"a_c": true, "abc": false},
		`a\%`:     {"a%": true, "ab": false},
		`a%b%c`:   {"abc": true, "axbxbc": true, "axbxcb": false},
		`test\_%`: {"test_": true, "test_shop": true, "tests": false},
		`a\`:      {`a\`: true, "a": false},
	} {
		for name, want := range names {
			assert.Equal(t, want, matches(pattern, name), "%s and %s", pattern, name)
		}
	}
}

func TestTheMostSpecificHostIsChosen(t *testing.T) {
	c := catalog.Empty()
	for _, host := range []string{"%", "10.%", "10.1.%", "10.1.2.0/24", "10.1.2.0/28", "10.1.2.3", "localhost"} {
		require.True(t, isAddress(host), host)
		account := &catalog.Account{AccountName: catalog.AccountName{User: "u", Host: host}}
		var err error
		c, _, err = c.With(account.Name(), catalog.Entry{Account: account})
		require.NoError(t, err)
	}
	for from, want := range map[string]string{
		"192.0.2.1": "%", "10.9.9.9": "10.%", "10.1.9.9": "10.1.%", "10.1.2.99": "10.1.2.0/24", "10.1.2.4": "10.1.2.0/28", "10.1.2.3": "10.1.2.3", "::1": "localhost",
	} {
		assert.Equal(t, want, Login{User: "u", From: netip.MustParseAddr(from)}.Account(c).Host, from)
	}
	assert.Nil(t, Login{User: "U", From: netip.IPv6Loopback()}.Account(c))
	assert.False(t, isAddress("%.example"))
}

func TestProofs(t *testing.T) {
	salt, outside := []byte("01234567890123456789"), netip.MustParseAddr("192.0.2.1")
	proof := mysql.ScrambleMysqlNativePassword(salt, []byte("secret"))
	assert.True(t, Login{From: outside, Salt: salt, Proof: proof}.Proves(HashPassword("secret")))
	assert.False(t, Login{From: outside, Salt: salt, Proof: proof}.Proves(HashPassword("Secret")))
	assert.False(t, Login{From: outside, Salt: salt, Proof: proof[:5]}.Proves(HashPassword("secret")))
	assert.False(t, Login{From: outside, Salt: salt}.Proves(""), "an account without a password is for loopback")
	assert.True(t, Login{From: netip.IPv6Loopback(), Salt: salt}.Proves(""))
}
