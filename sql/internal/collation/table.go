package collation

import (
	"compress/gzip"
	"embed"
	"encoding/binary"
	"fmt"
	"io"
	"sort"
	"sync"
)

// The tables hold what MySQL 8.4 answers for each character. ./generate writes them, and
// describes their format.
//
//go:embed tables
var files embed.FS

var (
	primary900, secondary900, tertiary900 = named("primary900"), named("secondary900"), named("tertiary900")
	primary520, primary400                = named("primary520"), named("primary400")
	upper900, upper520, upperGeneral      = named("upper900"), named("upper520"), named("upperGeneral")
	lower900, lower520, lowerGeneral      = named("lower900"), named("lower520"), named("lowerGeneral")
)

// table maps every character to a string of 16-bit numbers. The first goroutine to use it
// loads it while any others wait, and it never changes afterwards.
type table struct {
	name string
	once sync.Once
	// runs is in order, and begins with character zero.
	runs []run
	// latin is the position in runs of each of the commonest characters.
	latin [256]uint16
}

// run is consecutive characters. Each has the numbers of the one before, with step added to
// the last.
type run struct {
	first   rune
	step    uint16
	numbers []byte
}

func named(name string) *table { return &table{name: name} }

func (t *table) load() {
	data, err := decompress("tables/" + t.name + ".gz")
	if err != nil {
		panic(fmt.Sprintf("the built-in table %s is damaged: %v", t.name, err))
	}
	for first := rune(0); len(data) > 0; {
		count, n := binary.Uvarint(data)
		end := n + 2 + int(data[n+1])
		t.runs = append(t.runs, run{first, uint16(data[n]), data[n+2 : end]})
		first, data = first+rune(count), data[end:]
	}
	for r := range t.latin {
		t.latin[r] = uint16(t.search(rune(r)))
	}
}

func decompress(path string) ([]byte, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func (t *table) search(r rune) int {
	return sort.Search(len(t.runs), func(i int) bool { return t.runs[i].first > r }) - 1
}

func (t *table) appendWeights(key []byte, r rune) []byte {
	t.once.Do(t.load)
	var in *run
	if int(r) < len(t.latin) {
		in = &t.runs[t.latin[r]]
	} else {
		in = &t.runs[t.search(r)]
	}
	key = append(key, in.numbers...)
	if in.step != 0 {
		last := key[len(key)-2:]
		binary.BigEndian.PutUint16(last, binary.BigEndian.Uint16(last)+uint16(r-in.first))
	}
	return key
}

// character reads r's two numbers as the halves of another character.
func (t *table) character(r rune) rune {
	var buffer [4]byte
	return rune(binary.BigEndian.Uint32(t.appendWeights(buffer[:0], r)))
}
