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

// appendBase32 writes the lowest digits of a number.
func appendBase32(text []byte, number uint64, length int, digits string) []byte {
	for shift := (length - 1) * bitsPerDigit; shift >= 0; shift -= bitsPerDigit {
		text = append(text, digits[number>>shift%32])
	}
	return text
}

// appendULID writes 26 digits, of which the 14th has bits of both halves.
func appendULID(text []byte, number uint128, digits string) []byte {
	text = appendBase32(text, number.high>>1, 13, digits)
	text = appendBase32(text, number.high<<4|number.low>>60, 1, digits)
	return appendBase32(text, number.low, 12, digits)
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
