package idmint

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
)

// A form is what a generator's numbers become. The values go on the wire.
type form uint8

const (
	formInteger form = iota
	formUUID7
	formUUID4
)

// A writing is how IDs are written as text. The values up to serial go on the wire.
type writing uint8

const (
	plain writing = iota
	base32
	ulid
	typeID
	serial
	unknown  // The daemon has told no style.
	verbatim // The daemon has written one text itself, which is in before.
)

const (
	serialCountMask = 1<<40 - 1 // A serial's count is the low bits of its number.
	widestCount     = 20
	keyMark         = '\x01' // It stands for a serial's key, in before or after.
	spaces          = " \t\r\n"
)

// A style is all that it takes to finish a generator's numbers into IDs, and to write those as text. A serial
// has one for each period. protocol/ids/id_style.hpp defines it.
type style struct {
	form            form
	writing         writing
	width           uint8 // A serial's count is padded to it with zeros.
	isOfDevelopment bool
	fieldMask       uint64 // the bits of a layout's @field, which the caller's key fills
	before, after   string // a TypeID's prefix with its underscore, or the parts around a serial's count
}

var (
	uuid4Style     = &style{form: formUUID4}
	anySerialStyle = &style{writing: serial}
)

// isValid tells whether a daemon could have told it.
func (s *style) isValid() bool {
	var fitsForm bool
	switch s.writing {
	case plain:
		fitsForm = s.form <= formUUID4
	case base32, serial:
		fitsForm = s.form == formInteger
	case ulid, typeID:
		fitsForm = s.form == formUUID7
	}
	return fitsForm && s.width <= widestCount && s.fieldMask <= math.MaxInt64 &&
		isPrintable(strings.Replace(s.before+s.after, string(keyMark), "", 1))
}

func (s *style) gives(kind kind) bool {
	if kind == texts {
		return s.writing != unknown
	}
	return (s.form == formInteger) == (kind == integers) && s.writing != serial
}

// fieldBitsOf gives what a key puts in a layout's @field, and false if there is one that it doesn't suit.
func (s *style) fieldBitsOf(key string) (uint64, bool) {
	if s.fieldMask == 0 {
		return 0, true
	}
	value, err := strconv.ParseUint(key, 10, 64)
	return fieldBits(s.fieldMask, value), err == nil
}

// fieldBits takes the value modulo the field's size.
func fieldBits(mask, value uint64) uint64 {
	return value << bits.TrailingZeros64(mask) & mask
}

func (s *style) writeNumber(number uint64, key string) string {
	switch s.writing {
	case base32:
		var text [base32Digits]byte
		writeBase32(text[:], uint128{low: number}, upperDigits)
		return string(text[:])
	case serial:
		return s.writeSerial(number&serialCountMask, key)
	case verbatim:
		return s.before
	}
	return strconv.FormatUint(number, 10)
}

func (s *style) writeSerial(count uint64, key string) string {
	digits := strconv.AppendUint(make([]byte, 0, widestCount), count, 10)
	text := appendWithKey(make([]byte, 0, 64), s.before, key)
	for length := len(digits); length < int(s.width); length++ {
		text = append(text, '0')
	}
	return string(appendWithKey(append(text, digits...), s.after, key))
}

func appendWithKey(text []byte, fixed, key string) []byte {
	if mark := strings.IndexByte(fixed, keyMark); mark >= 0 {
		text, fixed = append(append(text, fixed[:mark]...), key...), fixed[mark+1:]
	}
	return append(text, fixed...)
}

func (s *style) writeUUID(id UUID) string {
	var text [ulidDigits]byte
	switch s.writing {
	case ulid:
		writeBase32(text[:], id.number(), upperDigits)
		return string(text[:])
	case typeID:
		writeBase32(text[:], id.number(), lowerDigits)
		return string(append(append(make([]byte, 0, 64), s.before...), text[:]...))
	}
	return id.String()
}

func (s *style) readNumber(text string) (uint64, bool) {
	text = strings.Trim(text, spaces)
	if s.writing == base32 {
		number, ok := readBase32(text, base32Digits)
		return number.low, ok && number.high == 0 && number.low <= math.MaxInt64
	}
	number, err := strconv.ParseUint(text, 10, 63)
	return number, err == nil
}

func (s *style) readUUID(text string) (UUID, bool) {
	text = strings.Trim(text, spaces)
	if s.writing == plain {
		return readHexUUID(text)
	}
	number, ok := readBase32(strings.TrimPrefix(text, s.before), ulidDigits)
	id := number.uuid()
	// A TypeID has only one spelling.
	return id, ok && (s.writing == ulid || s.writeUUID(id) == text)
}

// describe names the way of writing, for a message.
func (s *style) describe() string {
	switch {
	case s.writing == base32:
		return "13 digits of base32"
	case s.writing == ulid:
		return "ULIDs"
	case s.writing == typeID:
		return "TypeIDs like " + s.writeUUID(UUID{})
	case s.form == formInteger:
		return "decimal digits"
	}
	return "UUIDs"
}
