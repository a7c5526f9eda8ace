package backup_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/backup"
)

func TestEveryFlippedByteAndMissingFileIsCaught(t *testing.T) {
	t.Parallel()
	source, target, store := open(t, "b", "c"), open(t), newMemory()
	source.put("a=1 b=2 b2=" + strings.Repeat("compressible", 20) + " c=3")
	source.backUp(store, full)
	source.put("b=4")
	source.backUp(store, incremental)
	source.backUp(store, incremental) // of no change

	cases := 0
	caught := func(name, how string, data []byte) {
		t.Helper()
		cases++
		sound := store.files[name]
		defer func() { store.files[name] = sound }()
		store.files[name] = data
		if data == nil {
			delete(store.files, name)
		}
		_, err := backup.Verify(t.Context(), store, backup.VerifyOptions{})
		for _, err := range []error{err, target.restore(store, "")} {
			if damage, ok := errors.AsType[*backup.DamageError](err); !ok || damage.File != name {
				t.Fatalf("with %s %s, got %v", name, how, err)
			}
		}
	}
	random, names := rand.New(rand.NewPCG(16, 0)), store.names()
	for i, name := range names {
		sound := store.files[name]
		caught(name, "missing", nil)
		caught(name, "emptied", []byte{})
		caught(name, "cut", sound[:random.IntN(len(sound))])
		caught(name, "extended", append(slices.Clone(sound), '\n'))
		caught(name, "replaced by another", store.files[names[(i+3)%len(names)]])
		for offset := range sound {
			flipped := slices.Clone(sound)
			flipped[offset] ^= 1 << random.IntN(8)
			caught(name, fmt.Sprint("flipped at byte ", offset), flipped)
		}
	}
	t.Logf("%d cases in %d files", cases, len(names))
	target.holds("")
	must(t, target.restore(store, ""))
	target.holds(source.contents())
}

func TestVerifyNamesAllDamageAndOtherBackupsStillRestore(t *testing.T) {
	t.Parallel()
	c, store := open(t, "b"), newMemory()
	c.put("a=1 b=2")
	first, second, third := c.backUp(store, full), c.backUp(store, full), c.backUp(store, full)
	delete(store.files, first.ID+"/000002.data")
	store.files[third.ID+"/MANIFEST"][3]++

	_, err := backup.Verify(t.Context(), store, backup.VerifyOptions{})
	fails(t, err, backup.ErrDamaged, first.ID+"/000002.data is missing", third.ID+"/MANIFEST does not match")
	infos, err := backup.List(t.Context(), store)
	must(t, err)
	fails(t, infos[2].Err, backup.ErrDamaged)
	_, err = backup.Verify(t.Context(), store, backup.VerifyOptions{ID: second.ID})
	must(t, err)
	c.clear()
	must(t, c.restore(store, second.ID))
	c.holds("a=1 b=2")
}

// rewriteManifest replaces some text of a manifest, and gives it the checksum to match.
func rewriteManifest(t *testing.T, store *memory, id, old, replacement string) {
	line, _, _ := bytes.Cut(store.files[id+"/MANIFEST"], []byte("\n"))
	if !bytes.Contains(line, []byte(old)) {
		t.Fatalf("%s lacks %s", line, old)
	}
	line = bytes.Replace(line, []byte(old), []byte(replacement), 1)
	store.files[id+"/MANIFEST"] = fmt.Appendf(nil, "%s\n%x\n", line, sha256.Sum256(line))
}

func TestAManifestOfAnotherFormatOrHistoryIsRefused(t *testing.T) {
	t.Parallel()
	c := open(t)
	for _, test := range []struct {
		old, replacement string
		kind             error
		phrase           string
	}{
		{`"format":1`, `"format":2`, backup.ErrNewerFormat, "has format 2"},
		{`"files":[`, `"files":[null,`, backup.ErrDamaged, "is not a manifest"},
		{`"time"`, `"base":"000009-00000000","time"`, backup.ErrDamaged, "is not a manifest"},
		{`"timestamp":`, `"timestamp":99999999`, backup.ErrNoBase, "is unknown to the cluster"},
	} {
		store := newMemory()
		rewriteManifest(t, store, c.backUp(store, full).ID, test.old, test.replacement)
		_, err := backup.Create(t.Context(), c.db, store, incremental)
		fails(t, err, test.kind, test.phrase)
	}
}
