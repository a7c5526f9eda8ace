package scalar

import (
	"math/rand/v2"
	"time"

	"github.com/google/uuid"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// volatiles is the functions that have an effect, or a new value each time.
var volatiles = map[string]builder{
	"RAND":           random,
	"UUID":           newUUID,
	"SLEEP":          sleep,
	"LAST_INSERT_ID": lastInsertID,
}

func volatile(b binding) binding {
	b.volatile = true
	return b
}

// sequence is the numbers that MySQL gives for a seed.
type sequence struct{ a, b uint64 }

const sequenceModulus = 1<<30 - 1

func seeded(seed uint32) sequence {
	return sequence{uint64(seed*0x10001+55555555) % sequenceModulus, uint64(seed*0x10000001) % sequenceModulus}
}

func (s *sequence) next() value.Value {
	s.a = (3*s.a + s.b) % sequenceModulus
	s.b = (s.a + s.b + 33) % sequenceModulus
	return value.Double(float64(s.a) / sequenceModulus)
}

// random starts its sequence once if the seed is a constant, and else for each row.
func random(b *binder) binding {
	var s *sequence
	once := len(b.args) > 0 && b.args[0].constant
	return volatile(nullable(value.DoubleType, func(e *value.Env, v []value.Value) value.Value {
		if len(v) == 0 {
			return value.Double(rand.Float64())
		}
		if s == nil || !once {
			s = new(seeded(uint32(e.Bits(v[0]))))
		}
		return s.next()
	}))
}

func newUUID(*binder) binding {
	t := value.TextType(collation.System, value.Coercible, uuidLength)
	t.ASCII = true
	return volatile(strict(t, func(e *value.Env, _ []value.Value) value.Value {
		id, err := uuid.NewUUID()
		e.Fail(err)
		return value.Text(id.String(), t.Collation)
	}))
}

func sleep(*binder) binding {
	const longest = 1e9 // seconds, which a Duration can hold
	return volatile(nullable(value.IntType, func(e *value.Env, v []value.Value) value.Value {
		seconds := e.Float(v[0])
		if v[0].IsNull() || seconds < 0 {
			return e.Fail(sqlerr.WrongArguments.New("sleep"))
		}
		select {
		case <-time.After(time.Duration(min(seconds, longest) * float64(time.Second))):
			return value.Int(0)
		case <-e.Context().Done():
			return e.Fail(e.Context().Err())
		}
	}))
}

// lastInsertID sets what it will give from then on, if it has an argument.
func lastInsertID(b *binder) binding {
	result := nullable(value.UintType, func(e *value.Env, v []value.Value) value.Value {
		last := &e.Context().GetLastQueryInfo().LastInsertId
		if len(v) == 0 {
			return value.Int(last.Load())
		}
		last.Store(int64(e.Bits(v[0])))
		if v[0].IsNull() {
			return value.Null
		}
		return value.Int(last.Load())
	})
	result.volatile = len(b.args) > 0
	return result
}
