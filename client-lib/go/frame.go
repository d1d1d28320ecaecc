package idmint

import (
	"encoding/binary"
	"math"
	"time"
)

// protocol/wire/frame.hpp defines these formats.

const (
	frameMagic  = 0xD1
	headerBytes = 8

	flagTryAgain    = 1
	flagDevelopment = 2

	opNext     = 1
	opLogIn    = 6
	opNextText = 7
	opLayout   = 10

	abilityBorrows   = 1
	abilityUsesStyle = 2
	abilityHasAnyKey = 4

	noBorrower = 0xFFFF
)

var littleEndian = binary.LittleEndian

// A request gives its frame, for a daemon that may take that long to answer.
type request interface {
	frame(timeout time.Duration) []byte
}

type nextRequest struct {
	name      string
	count     uint64
	wantsText bool
	borrows   bool
	hasAnyKey bool // The key was named in a call, so the loan is to be the whole generator's.
}

func (r nextRequest) frame(timeout time.Duration) []byte {
	op, abilities := byte(opNext), byte(abilityUsesStyle)
	if r.wantsText {
		op = opNextText
	}
	if r.borrows {
		abilities |= abilityBorrows
	}
	if r.hasAnyKey {
		abilities |= abilityHasAnyKey
	}
	body := littleEndian.AppendUint32(nil, uint32(r.count))
	body = littleEndian.AppendUint32(body, uint32(lesser(uint64(timeout.Milliseconds()), math.MaxUint32)))
	return newFrame(op, append(appendShortText(body, r.name), abilities))
}

// A layoutRequest is a generator's name.
type layoutRequest string

func (name layoutRequest) frame(time.Duration) []byte {
	return newFrame(opLayout, appendShortText(nil, string(name)))
}

func newFrame(op byte, body []byte) []byte {
	return append(littleEndian.AppendUint32([]byte{frameMagic, op, 0, 0}, uint32(len(body))), body...)
}

func appendShortText(to []byte, text string) []byte {
	return append(append(to, byte(len(text))), text...)
}

// A grant is the daemon's answer to a nextRequest.
type grant struct {
	run        run           // with any @field left at 0
	window     time.Duration // how long the run may be kept, from askedAt
	style      *style
	place      placeNote
	hasNewLoan bool
	borrower   uint16
	loanWindow time.Duration

	// These are not in the reply's body.
	askedAt time.Duration
	loan    loan // It is not mapped if its files were unfit.
}

// readGrant gives nil for a malformed body. A daemon may ignore the wish for a style, and then gives a bare run
// or its own texts.
func readGrant(body []byte, isForText bool) *grant {
	in := reader{rest: body}
	if isForText {
		if count := in.uint32(); count != 0 {
			return readTexts(&in, count)
		}
	}
	g := &grant{run: run{in.uint64(), in.uint64(), uint64(in.uint32())}, window: in.millis()}
	form := form(in.uint8())
	if in.ranOut || form > formUUID7 || !g.run.isValid() {
		return nil
	}

	g.borrower, g.loanWindow = in.uint16(), in.millis()
	g.hasNewLoan = g.borrower != noBorrower
	g.place = placeNote{in.uint16(), in.uint64()}
	g.style = readStyle(&in)
	if in.ranOut && !isForText {
		return &grant{run: g.run, window: g.window, style: &style{form: form, writing: unknown}}
	}
	if g.style == nil || g.style.form != form {
		return nil
	}
	g.run.first &^= g.style.fieldMask
	return g
}

// readTexts gives the first text, as a style that writes just that.
func readTexts(in *reader, count uint32) *grant {
	window, text := in.millis(), in.shortText()
	if in.ranOut || text == "" || !isPrintable(text) {
		return nil
	}
	return &grant{run: run{count: uint64(count)}, window: window, style: &style{writing: verbatim, before: text}}
}

// isValid tells whether there are numbers, which rise and fit an int64.
func (r run) isValid() bool {
	return r.count > 0 && r.first <= math.MaxInt64 &&
		(r.count == 1 || r.stride > 0 && (math.MaxInt64-r.first)/r.stride >= r.count-1)
}

// readLayoutStyle gives nil for a malformed body.
func readLayoutStyle(body []byte) *style {
	in := reader{rest: body}
	in.bytes(8 + 8)       // the epoch and the tick
	in.shortText()        // the type
	in.bytes(in.uint32()) // the fields
	return readStyle(&in)
}

func readStyle(in *reader) *style {
	s := &style{form: form(in.uint8()), writing: writing(in.uint8()), width: in.uint8(), fieldMask: in.uint64()}
	s.before, s.after = in.shortText(), in.shortText()
	if in.ranOut || !s.isValid() {
		return nil
	}
	return s
}

// A reader gives zeros once it has run out, so that its caller need check only at the end.
type reader struct {
	rest   []byte
	ranOut bool
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.rest, r.ranOut = nil, true
		return make([]byte, 8)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) uint8() uint8          { return r.bytes(1)[0] }
func (r *reader) uint16() uint16        { return littleEndian.Uint16(r.bytes(2)) }
func (r *reader) uint32() uint32        { return littleEndian.Uint32(r.bytes(4)) }
func (r *reader) uint64() uint64        { return littleEndian.Uint64(r.bytes(8)) }
func (r *reader) millis() time.Duration { return time.Duration(r.uint32()) * time.Millisecond }
func (r *reader) shortText() string     { return string(r.bytes(uint32(r.uint8()))) }
