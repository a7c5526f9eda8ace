package bench

import (
	"math"
	"math/rand/v2"
)

// skew is YCSB's exponent. The standard library's generator takes none below 1.
const skew = 0.99

// zipf picks ranks from 0 to n-1, rank r with a weight of 1/(r+1)^skew, by the method
// of Gray and others, "Quickly generating billion-record synthetic databases".
type zipf struct{ n, zeta, firstTwo, eta float64 }

func newZipf(n int) zipf {
	// Past the first terms, the integral is as good as the sum.
	exact := min(n, 1000)
	z := zipf{n: float64(n), firstTwo: 1 + math.Pow(2, -skew)}
	for i := range exact {
		z.zeta += math.Pow(float64(i+1), -skew)
	}
	z.zeta += (math.Pow(z.n+0.5, 1-skew) - math.Pow(float64(exact)+0.5, 1-skew)) / (1 - skew)
	z.eta = (1 - math.Pow(2/z.n, 1-skew)) / (1 - z.firstTwo/z.zeta)
	return z
}

func (z zipf) rank(random *rand.Rand) int {
	u := random.Float64()
	switch {
	case u*z.zeta < 1:
		return 0
	case u*z.zeta < z.firstTwo:
		return 1
	default:
		return int(min(z.n*math.Pow(z.eta*u-z.eta+1, 1/(1-skew)), z.n-1))
	}
}
