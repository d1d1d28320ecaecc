package idmint

import (
	"database/sql/driver"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// A UUID is 16 bytes as RFC 9562 lays them out. It goes to JSON and to database/sql as its text, and converts to
// other packages' types as it is: uuid.UUID(id) is one of github.com/google/uuid.
type UUID [16]byte

const uuidTextBytes = 36

// ParseUUID takes either case, with or without hyphens, braces or "urn:uuid:".
func ParseUUID(text string) (UUID, error) {
	id, ok := readHexUUID(text)
	if !ok {
		return UUID{}, newError(ErrInvalid, "%s is no UUID, which has 32 hexadecimal digits, like %s",
			quote(text), UUID{})
	}
	return id, nil
}

func readHexUUID(text string) (id UUID, ok bool) {
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = text[1 : len(text)-1]
	}
	if strings.HasPrefix(text, "urn:uuid:") || strings.HasPrefix(text, "URN:UUID:") {
		text = text[len("urn:uuid:"):]
	}
	if len(text) == uuidTextBytes && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		text = strings.Replace(text, "-", "", 4)
	}
	if len(text) != hex.EncodedLen(len(id)) {
		return UUID{}, false
	}
	_, err := hex.Decode(id[:], []byte(text))
	return id, err == nil
}

// String gives 36 characters, in lower case with hyphens.
func (id UUID) String() string {
	text := [uuidTextBytes]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	hex.Encode(text[0:], id[:4])
	hex.Encode(text[9:], id[4:6])
	hex.Encode(text[14:], id[6:8])
	hex.Encode(text[19:], id[8:10])
	hex.Encode(text[24:], id[10:])
	return string(text[:])
}

// MarshalText implements encoding.TextMarshaler.
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *UUID) UnmarshalText(text []byte) error {
	parsed, err := ParseUUID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}

// Value implements driver.Valuer, as text. For a binary column, pass id[:].
func (id UUID) Value() (driver.Value, error) { return id.String(), nil }

// Scan implements sql.Scanner, for text or 16 bytes. For a column that may be NULL, scan into a pointer.
func (id *UUID) Scan(value any) error {
	switch value := value.(type) {
	case string:
		return id.UnmarshalText([]byte(value))
	case []byte:
		if len(value) != len(id) {
			return id.UnmarshalText(value)
		}
		copy(id[:], value)
		return nil
	case nil:
		return newError(ErrInvalid, "NULL is no UUID; scan into a *idmint.UUID variable")
	}
	return newError(ErrInvalid, "a %T is no UUID; scan a column of UUIDs, text or 16 bytes", value)
}

func (id UUID) number() uint128 {
	return uint128{binary.BigEndian.Uint64(id[:8]), binary.BigEndian.Uint64(id[8:])}
}

func (n uint128) uuid() (id UUID) {
	binary.BigEndian.PutUint64(id[:8], n.high)
	binary.BigEndian.PutUint64(id[8:], n.low)
	return id
}

const uuidVariant = 1 << 63

// completeUUID gives the UUID for one number of a run.
func completeUUID(form form, number uint64) (UUID, error) {
	if form == formUUID4 {
		var random [2]uint64
		err := randomBits.draw(random[:])
		return uint128{random[0]&^0xF000 | 0x4000, uuidVariant | random[1]>>2}.uuid(), err
	}
	var random [1]uint64
	err := randomBits.draw(random[:])
	return makeUUID7(number, random[0]), err
}

const uuid7CounterBits = 20

// makeUUID7 takes unix_ms<<20 | counter. The top 54 random bits fill the rest.
func makeUUID7(number, random uint64) UUID {
	return uint128{
		high: number>>uuid7CounterBits<<16 | 0x7000 | number>>8&0xFFF,
		low:  uuidVariant | number&0xFF<<54 | random>>10,
	}.uuid()
}
