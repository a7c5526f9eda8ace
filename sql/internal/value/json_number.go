package value

import (
	"math"
	"strconv"
)

// maxExponent is that of the greatest power of ten that a DOUBLE holds.
const maxExponent = 308

// floatInDocument returns the DOUBLE that MySQL makes of a number in the text of a document. It
// gathers the digits in floating point and then scales them, so with over 15 digits or a large
// exponent the result may not be the nearest.
func (n numeral) floatInDocument() (_ float64, fits bool) {
	f, fractionDigits := n.gatherDigits()
	exponent := n.exponent - fractionDigits
	if exponent < -maxExponent {
		f, exponent = f/floatPowerOfTen(maxExponent), exponent+maxExponent
	}
	switch {
	case exponent > maxExponent:
		return 0, false
	case exponent < -maxExponent:
		f = 0
	case exponent < 0:
		f /= floatPowerOfTen(-exponent)
	default:
		f *= floatPowerOfTen(exponent)
	}
	if n.negative {
		f = -f
	}
	return f, !math.IsInf(f, 0)
}

// gatherDigits returns the number's digits without their point, and how many of those it took from
// the fraction. The first go into an integer, and each of the rest is added with a rounding.
func (n numeral) gatherDigits() (f float64, fractionDigits int) {
	const exactIntegers, mostSignificant = 1 << 53, 17
	most := uint64(math.MaxUint64)
	if n.negative {
		most = 1 << 63
	}
	var leading uint64
	whole, fraction := n.whole, n.fraction
	for whole != "" && leading <= (most-digitOf(whole))/10 {
		leading, whole = leading*10+digitOf(whole), whole[1:]
	}
	significant := len(n.whole) - len(whole) - 1 // MySQL does not count the first digit.
	for whole == "" && fraction != "" && leading < exactIntegers {
		leading, fraction = leading*10+digitOf(fraction), fraction[1:]
		if leading != 0 {
			significant++
		}
	}
	f = float64(leading)
	for ; whole != ""; whole = whole[1:] {
		f = float64(f*10) + float64(digitOf(whole)) // The conversion forbids a fused multiply-add.
	}
	for ; fraction != "" && significant < mostSignificant; significant++ {
		f, fraction = float64(f*10)+float64(digitOf(fraction)), fraction[1:]
	}
	return f, len(n.fraction) - len(fraction)
}

// digitOf returns the first of some digits.
func digitOf(digits string) uint64 { return uint64(digits[0] - '0') }

// floatPowerOfTen returns the nearest DOUBLE, which math.Pow10 does only for small powers.
func floatPowerOfTen(n int) float64 {
	const exactPowers = 22
	if n <= exactPowers {
		return math.Pow10(n)
	}
	f, _ := strconv.ParseFloat("1e"+strconv.Itoa(n), 64) // which is in range
	return f
}
