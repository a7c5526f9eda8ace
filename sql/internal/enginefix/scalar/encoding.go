package scalar

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"hash/crc32"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

const (
	uuidLength = 36
	uuidBytes  = 16
)

var encodings = map[string]builder{
	"ASCII":       firstCode(false),
	"ORD":         firstCode(true),
	"CHAR":        fromCodes,
	"HEX":         toHex,
	"UNHEX":       fromHex,
	"TO_BASE64":   toBase64,
	"FROM_BASE64": fromBase64,
	"BIN":         toBase(2),
	"OCT":         toBase(8),
	"CONV":        changeBase,
	"MD5":         digest(md5.New),
	"SHA":         digest(sha1.New),
	"SHA1":        digest(sha1.New),
	"SHA2":        sha2,
	"CRC32":       checksum,
	"INET_ATON":   parseIPv4,
	"INET_NTOA":   formatIPv4,
	"INET6_ATON":  parseIP,
	"INET6_NTOA":  formatIP,
	"IS_UUID":     isUUID,
	"UUID_TO_BIN": uuidToBytes,
	"BIN_TO_UUID": uuidFromBytes,
}

func bytesType(length int) value.Type {
	return value.TextType(collation.Binary, value.Coercible, length)
}

// toASCII binds a function whose result is text in the connection's collation.
func toASCII(b *binder, length int, run func(e *value.Env, v []value.Value) (text string, ok bool)) binding {
	t := b.ownText(length)
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		if text, ok := run(e, v); ok {
			return value.Text(text, t.Collation)
		}
		return value.Null
	})
}

// firstCode returns the first byte or, if whole, the bytes of the first character.
func firstCode(whole bool) builder {
	return func(b *binder) binding {
		c := b.args[0].AsText().Collation
		return strict(lengthType, func(e *value.Env, v []value.Value) value.Value {
			text := e.Text(v[0], c)
			data := c.Encode(text[:c.Offset(text, 1)])
			if !whole {
				data = data[:min(len(data), 1)]
			}
			return value.Int(e.Int(value.Hex(data)))
		})
	}
}

func fromCodes(b *binder) binding {
	return nullable(bytesType(4*len(b.args)), func(e *value.Env, v []value.Value) value.Value {
		var data strings.Builder
		for _, code := range v {
			if !code.IsNull() {
				word := string(binary.BigEndian.AppendUint32(nil, uint32(e.Bits(code))))
				data.WriteString(strings.TrimLeft(word[:3], "\x00") + word[3:])
			}
		}
		return value.Bytes(data.String())
	})
}

func toHex(b *binder) binding {
	number := b.args[0].Kind.Numeric()
	return toASCII(b, max(2*b.args[0].Bytes(), 16), func(e *value.Env, v []value.Value) (string, bool) {
		if number {
			return strings.ToUpper(strconv.FormatUint(e.Bits(v[0]), 16)), true
		}
		data := v[0].Encoded()
		if !fitsPacket(e, "hex", len(data), 2) {
			return "", false
		}
		return strings.ToUpper(hex.EncodeToString([]byte(data))), true
	})
}

func fromHex(b *binder) binding {
	return strict(bytesType((b.args[0].Bytes()+1)/2), func(e *value.Env, v []value.Value) value.Value {
		digits := v[0].Encoded()
		data, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
		if err != nil {
			return wrongValue(e, "string", v[0], "unhex")
		}
		return value.Bytes(string(data))
	})
}

func toBase64(b *binder) binding {
	const lineLength = 76
	size := base64.StdEncoding.EncodedLen(b.args[0].Bytes())
	return toASCII(b, size+size/lineLength, func(e *value.Env, v []value.Value) (string, bool) {
		var lines []string
		for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(v[0].Encoded())), lineLength) {
			lines = append(lines, string(line))
		}
		text := strings.Join(lines, "\n")
		return text, fitsPacket(e, "to_base64", len(text), 1)
	})
}

var withoutSpaces = strings.NewReplacer(" ", "", "\t", "", "\v", "", "\f", "", "\xa0", "")

func fromBase64(b *binder) binding {
	return strict(bytesType(b.args[0].Bytes()*3/4), func(_ *value.Env, v []value.Value) value.Value {
		data, err := base64.StdEncoding.DecodeString(withoutSpaces.Replace(v[0].Encoded()))
		if err != nil {
			return value.Null
		}
		return value.Bytes(string(data))
	})
}

const longestNumeral = 65

// toNumeral is toASCII for the functions whose results MySQL does not know to be ASCII.
func toNumeral(b *binder, run func(e *value.Env, v []value.Value) (text string, ok bool)) binding {
	if c, computed := b.args[0].expr.(*call); b.args[0].Kind.Temporal() || computed && c.typ.Kind == value.KindText && some(c.args, value.Kind.Temporal) {
		return b.refuse("%s() of a date or a time", b.name)
	}
	result := toASCII(b, longestNumeral, run)
	result.typ.ASCII = false
	return result
}

func toBase(base int) builder {
	return func(b *binder) binding {
		return toNumeral(b, func(e *value.Env, v []value.Value) (string, bool) { return convertBase(e, v[0], 10, base) })
	}
}

func changeBase(b *binder) binding {
	return toNumeral(b, func(e *value.Env, v []value.Value) (string, bool) {
		return convertBase(e, v[0], int(int32(e.Int(v[1]))), int(int32(e.Int(v[2]))))
	})
}

// convertBase takes a negative base to mean that the number is signed.
func convertBase(e *value.Env, v value.Value, from, to int) (_ string, ok bool) {
	fromBase, toBase, text := max(from, -from), max(to, -to), v.AsText()
	if min(fromBase, toBase) < 2 || max(fromBase, toBase) > 36 || text == "" {
		return "", false
	}
	var n uint64
	if v.Kind() == value.KindBit || v.Kind() == value.KindHex {
		n = e.Bits(v)
	} else {
		n = parseInBase(e, text, fromBase, from < 0)
	}
	if to < 0 {
		return strings.ToUpper(strconv.FormatInt(int64(n), toBase)), true
	}
	return strings.ToUpper(strconv.FormatUint(n, toBase)), true
}

func parseInBase(e *value.Env, text string, base int, signed bool) uint64 {
	digits, negative := strings.CutPrefix(strings.TrimLeft(text, " \t\n\v\f\r"), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	alphabet := "0123456789abcdefghijklmnopqrstuvwxyz"[:base]
	digits = digits[:len(digits)-len(strings.TrimLeft(digits, alphabet+strings.ToUpper(alphabet)))]
	n, err := strconv.ParseUint(digits, base, 64) // which is the largest on overflow
	clamped, fits := value.Signed(n, negative, false)
	if err != nil || signed && !fits {
		e.Warn(sqlerr.TruncatedValue, "DECIMAL", text)
	}
	switch {
	case signed:
		return e.Bits(clamped)
	case negative && errors.Is(err, strconv.ErrRange):
		e.Fail(supported.Refusal("converting a negative number of over 64 bits"))
	case negative:
		return -n
	}
	return n
}

func hexDigest(h hash.Hash, v value.Value) string {
	h.Write([]byte(v.Encoded()))
	return hex.EncodeToString(h.Sum(nil))
}

func digest(newHash func() hash.Hash) builder {
	return func(b *binder) binding {
		return toASCII(b, 2*newHash().Size(), func(_ *value.Env, v []value.Value) (string, bool) { return hexDigest(newHash(), v[0]), true })
	}
}

var sha2Hashes = map[int]func() hash.Hash{0: sha256.New, 224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New}

func sha2(b *binder) binding {
	return toASCII(b, 2*sha512.Size, func(e *value.Env, v []value.Value) (string, bool) {
		newHash, ok := sha2Hashes[int(uint32(e.Int(v[1])))]
		if !ok {
			e.Note(sqlerr.WrongParameters.New("sha2"))
			return "", false
		}
		return hexDigest(newHash(), v[0]), true
	})
}

func checksum(*binder) binding {
	return strict(value.IntegerType(10, true), func(_ *value.Env, v []value.Value) value.Value {
		return value.Uint(uint64(crc32.ChecksumIEEE([]byte(v[0].Encoded()))))
	})
}

// parseIPv4 takes the last number as the lowest byte, and any that are missing before it as zero.
func parseIPv4(*binder) binding {
	return strict(value.UintType, func(e *value.Env, v []value.Value) value.Value {
		parts := strings.SplitN(v[0].String(), ".", 5)
		var address uint64
		for i, part := range parts {
			n, err := strconv.ParseUint("0"+part, 10, 8)
			if err != nil || len(parts) > 4 || parts[len(parts)-1] == "" {
				return wrongValue(e, "string", v[0], "inet_aton")
			}
			if i < len(parts)-1 {
				n <<= 8 * (3 - i)
			}
			address |= n
		}
		return value.Uint(address)
	})
}

func formatIPv4(b *binder) binding {
	address := toASCII(b, len("255.255.255.255"), func(e *value.Env, v []value.Value) (string, bool) {
		n := e.Bits(v[0])
		if n > math.MaxUint32 {
			wrongValue(e, "integer", v[0], "inet_ntoa")
			return "", false
		}
		return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(n)))).String(), true
	})
	address.typ = unrestricted(address.typ)
	return address
}

// leadingZeros is those of the numbers of an IPv4 address, which MySQL allows and Go does not.
var leadingZeros = regexp.MustCompile(`(^|\.)0{1,2}(\d)`)

func parseIP(b *binder) binding {
	text := !b.args[0].Kind.Numeric()
	return strict(bytesType(16), func(e *value.Env, v []value.Value) value.Value {
		address, err := netip.ParseAddr(leadingZeros.ReplaceAllString(v[0].String(), "$1$2"))
		if err != nil || address.Zone() != "" || !text {
			return wrongValue(e, "string", v[0], "inet6_aton")
		}
		return value.Bytes(string(address.AsSlice()))
	})
}

func formatIP(b *binder) binding {
	isBytes := b.args[0].Binary()
	return toASCII(b, len("ffff:")*8-1, func(e *value.Env, v []value.Value) (string, bool) {
		data := v[0].Encoded()
		address, ok := netip.AddrFromSlice([]byte(data))
		if !ok || !isBytes {
			wrongValue(e, "string", v[0], "inet6_ntoa")
			return "", false
		}
		if tail, compatible := strings.CutPrefix(data, strings.Repeat("\x00", 12)); compatible && tail[:2] != "\x00\x00" {
			return "::" + netip.AddrFrom4([4]byte([]byte(tail))).String(), true
		}
		text := address.String()
		if at := loneZero.FindStringIndex(text); at != nil && !strings.Contains(text, "::") {
			text = text[:at[0]] + "::" + text[at[1]:]
		}
		return text, true
	})
}

// loneZero is a group of an IPv6 address that MySQL shortens, and Go does not.
var loneZero = regexp.MustCompile(`^0:|:0:|:0$`)

var uuidForms = regexp.MustCompile(`^(?:[[:xdigit:]]{32}|` + dashedUUID + `|\{` + dashedUUID + `\})$`)

const dashedUUID = `[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`

func isUUID(*binder) binding {
	return strict(value.BooleanType, func(_ *value.Env, v []value.Value) value.Value {
		return value.Bool(uuidForms.MatchString(v[0].String()))
	})
}

// swapped reports whether the parts of a UUID's time are to change places, so that it sorts by time.
func swapped(e *value.Env, v []value.Value) bool {
	return len(v) > 1 && !v[1].IsNull() && e.Truth(v[1])
}

func notUUID(e *value.Env, v value.Value, function string) value.Value {
	return e.Fail(sqlerr.WrongFunctionValue.New("string", strings.ToValidUTF8(v.String(), "?"), function))
}

var uuidPunctuation = strings.NewReplacer("-", "", "{", "", "}", "")

func uuidToBytes(*binder) binding {
	return nullable(bytesType(uuidBytes), func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() {
			return value.Null
		}
		if !uuidForms.MatchString(v[0].String()) {
			return notUUID(e, v[0], "uuid_to_bin")
		}
		id, _ := hex.DecodeString(uuidPunctuation.Replace(v[0].String())) // which was checked
		if swapped(e, v) {
			id = slices.Concat(id[6:8], id[4:6], id[:4], id[8:])
		}
		return value.Bytes(string(id))
	})
}

func uuidFromBytes(b *binder) binding {
	t := b.ownText(uuidLength)
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() {
			return value.Null
		}
		id := []byte(v[0].Encoded())
		if len(id) != uuidBytes {
			return notUUID(e, v[0], "bin_to_uuid")
		}
		if swapped(e, v) {
			id = slices.Concat(id[4:8], id[2:4], id[:2], id[8:])
		}
		digits := hex.EncodeToString(id)
		return value.Text(digits[:8]+"-"+digits[8:12]+"-"+digits[12:16]+"-"+digits[16:20]+"-"+digits[20:], t.Collation)
	})
}
