package tuple

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
)

// element is a value whose order is defined without its encoding.
type element struct {
	kind   Kind
	order  Order
	truth  bool
	number *big.Int
	float  float64
	text   string
}

func signed(v int64) element    { return element{kind: Int, number: big.NewInt(v)} }
func unsigned(v uint64) element { return element{kind: Int, number: new(big.Int).SetUint64(v)} }
func float(v float64) element   { return element{kind: Float, float: v} }
func text(v string) element     { return element{kind: String, text: v} }

func compareBools(a, b bool) int {
	rank := map[bool]int{true: 1}
	return rank[a] - rank[b]
}

func compare(a, b element) int {
	if a.order != b.order {
		return compareBools(bool(a.order), bool(b.order))
	}
	if a.order == Desc {
		a, b = b, a
	}
	if a.kind == Int && b.kind == Int {
		return a.number.Cmp(b.number)
	}
	return cmp.Or(cmp.Compare(a.kind, b.kind), compareBools(a.truth, b.truth),
		cmp.Compare(a.float, b.float), cmp.Compare(a.text, b.text))
}

func encode(elements ...element) (key []byte) {
	for _, e := range elements {
		switch {
		case e.kind == Null:
			key = AppendNull(key, e.order)
		case e.kind == Bool:
			key = AppendBool(key, e.truth, e.order)
		case e.kind == Int && e.number.IsInt64():
			key = AppendInt(key, e.number.Int64(), e.order)
		case e.kind == Int:
			key = AppendUint(key, e.number.Uint64(), e.order)
		case e.kind == Float:
			key = AppendFloat(key, e.float, e.order)
		case e.kind == Bytes:
			key = AppendBytes(key, []byte(e.text), e.order)
		default:
			key = AppendString(key, e.text, e.order)
		}
	}
	return key
}

// read decodes one element with the method for its kind.
func read(d *Decoder) (e element, err error) {
	e.kind, e.order = d.Peek(), d.Order()
	switch {
	case d.Null():
	case e.kind == Bool:
		e.truth, err = d.Bool()
	case e.kind == Int:
		var i int64
		i, err = d.Int()
		e.number = big.NewInt(i)
		if errors.Is(err, ErrRange) {
			var u uint64
			u, err = d.Uint()
			e.number.SetUint64(u)
		}
	case e.kind == Float:
		e.float, err = d.Float()
	case e.kind == Bytes:
		var b []byte
		b, err = d.Bytes(nil)
		e.text = string(b)
	default:
		e.text, err = d.String()
	}
	return e, err
}

// randomElement favours values at which the encoding changes its shape.
func randomElement(r *rand.Rand, kind Kind, order Order) (e element) {
	switch kind {
	case Bool:
		e.truth = r.IntN(2) == 0
	case Int:
		v := uint64(1)<<r.IntN(65) + r.Uint64N(5) - 2
		if r.IntN(2) == 0 {
			v = r.Uint64() >> r.IntN(64)
		}
		e = []element{unsigned(v), signed(int64(v)), signed(-int64(v))}[r.IntN(3)]
	case Float:
		edges := []float64{0, 1, math.SmallestNonzeroFloat64, math.MaxFloat64, math.Inf(1), math.NaN(),
			math.Float64frombits(r.Uint64()), r.NormFloat64()}
		e.float = math.Copysign(edges[r.IntN(len(edges))], r.NormFloat64())
	case Bytes, String:
		for range r.IntN(4) {
			e.text += []string{"\x00", "\x01", "a", "\xfe", "\xff"}[r.IntN(5)]
		}
	}
	e.kind, e.order = kind, order
	return e
}

func randomTuple(r *rand.Rand) (t []element) {
	for range r.IntN(4) {
		t = append(t, randomElement(r, Null+Kind(r.IntN(6)), r.IntN(2) == 0))
	}
	return t
}

// relative returns a tuple that starts as t does, and often goes on as another row
// of the same index would.
func relative(r *rand.Rand, t []element) []element {
	n := r.IntN(len(t) + 1)
	other := t[:n:n]
	if n < len(t) && r.IntN(4) > 0 {
		other = append(other, randomElement(r, t[n].kind, t[n].order))
	}
	return append(other, randomTuple(r)...)
}
