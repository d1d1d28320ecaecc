package idmint

import "strings"

// Crockford's base32, in which numbers, ULIDs and TypeIDs are written.
const (
	upperDigits  = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	lowerDigits  = "0123456789abcdefghjkmnpqrstvwxyz"
	bitsPerDigit = 5

	base32Digits = 13
	ulidDigits   = 26
)

type uint128 struct {
	high, low uint64
}

// writeBase32 fills text with the lowest digits of a number. It does eight at a time while it can, since those
// don't wait for each other.
func writeBase32(text []byte, number uint128, digits string) {
	_ = digits[31] // one check of its bounds for all
	end := len(text)
	for ; end >= 8; end -= 8 {
		n, t := number.low, text[end-8:end]
		t[0], t[1], t[2], t[3] = digits[n>>35%32], digits[n>>30%32], digits[n>>25%32], digits[n>>20%32]
		t[4], t[5], t[6], t[7] = digits[n>>15%32], digits[n>>10%32], digits[n>>5%32], digits[n%32]
		number = uint128{high: number.high >> 40, low: number.high<<24 | n>>40}
	}
	for n := number.low; end > 0; end, n = end-1, n>>bitsPerDigit {
		text[end-1] = digits[n%32]
	}
}

// readBase32 refuses another length, another letter, and a number of more than 128 bits.
func readBase32(text string, length int) (number uint128, ok bool) {
	if len(text) != length {
		return uint128{}, false
	}
	for _, letter := range []byte(text) {
		digit := digitOf(letter)
		if digit < 0 || number.high>>(64-bitsPerDigit) != 0 {
			return uint128{}, false
		}
		number = uint128{
			high: number.high<<bitsPerDigit | number.low>>(64-bitsPerDigit),
			low:  number.low<<bitsPerDigit | uint64(digit),
		}
	}
	return number, true
}

// digitOf takes either case, and the letters that people mistake for 0 and 1. It gives -1 for any other.
func digitOf(letter byte) int {
	if 'a' <= letter && letter <= 'z' {
		letter -= 'a' - 'A'
	}
	switch letter {
	case 'O':
		return 0
	case 'I', 'L':
		return 1
	}
	return strings.IndexByte(upperDigits, letter)
}
