package collation

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/supported"
)

func byName(t *testing.T, name string) *Collation {
	id, err := sql.ParseCollation("", name, false)
	require.NoError(t, err)
	return Of(id)
}

// The orders are MySQL 8.4's.
func TestCompare(t *testing.T) {
	for _, c := range []struct {
		collation, a, b string
		order           int
	}{
		{"utf8mb4_0900_ai_ci", "straße", "STRASSE", 0},
		{"utf8mb4_0900_ai_ci", "e\u0301", "É", 0},
		{"utf8mb4_0900_ai_ci", "a", "a ", -1},
		{"utf8mb4_0900_ai_ci", "😀", "😎", -1},
		{"utf8mb4_0900_as_ci", "e", "É", -1},
		{"utf8mb4_0900_as_ci", "é", "É", 0},
		{"utf8mb4_0900_as_cs", "a", "A", -1},
		{"utf8mb4_0900_as_cs", "Ab", "ac", -1},
		{"utf8mb4_0900_bin", "B", "a", -1},
		{"utf8mb4_bin", "a", "a  ", 0},
		{"utf8mb4_bin", "a\t", "a", -1},
		{"utf8mb4_general_ci", "ß", "s", 0},
		{"utf8mb4_general_ci", "😀", "😎", 0},
		{"utf8mb4_unicode_ci", "ß ", "ss", 0},
		{"utf8mb4_unicode_520_ci", "😀", "😎", -1},
		{"latin1_swedish_ci", "z", "Å", -1},
		{"latin1_bin", "€", "é", -1},
		{"binary", "a", "a ", -1},
	} {
		require.Equal(t, c.order, byName(t, c.collation).Compare(c.a, c.b), "%+v", c)
	}
}

func TestPaddedKeysSortAsIfSpacesFollowed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	text := func() string {
		letters := make([]byte, r.IntN(6))
		for i := range letters {
			letters[i] = "  \ta"[r.IntN(4)]
		}
		return string(letters)
	}
	for range 20_000 {
		a, b := text(), text()
		want := strings.Compare(fmt.Sprintf("%-8s", a), fmt.Sprintf("%-8s", b))
		require.Equal(t, want, bytes.Compare(JSON.AppendKey(nil, a), JSON.AppendKey(nil, b)), "%q and %q", a, b)
	}
}

// Indexes store keys, so a change of this hash needs a new catalog.KeyFormat.
func TestKeysNeverChange(t *testing.T) {
	var text strings.Builder
	for r := range rune(0x20100) {
		if !unicode.Is(unicode.Cs, r) {
			text.WriteRune(r)
		}
	}
	hash := sha256.New()
	for _, name := range supported.Collations {
		c := byName(t, name)
		held, _ := c.Restrict(text.String())
		hash.Write(c.AppendKey(nil, held))
	}
	require.Equal(t, "3d4625521fa8540d8d239f9a", fmt.Sprintf("%x", hash.Sum(nil)[:12]))
}

func TestCharacterSets(t *testing.T) {
	latin1 := byName(t, "latin1_swedish_ci")
	require.Equal(t, "\x80\xe9", latin1.Encode("€é"))
	text, valid := latin1.Decode("\x80\xe9")
	require.True(t, valid)
	require.Equal(t, "€é", text)
	require.Equal(t, "Éÿ", latin1.Upper("éÿ"))

	text, whole := System.Restrict("é😀")
	require.False(t, whole)
	require.Equal(t, "é?", text)

	text, valid = Default.Decode("ab\xffc")
	require.False(t, valid)
	require.Equal(t, "ab", text)
}
