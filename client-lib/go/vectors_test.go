package idmint

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A vector is one line of the answers that every client must give.
type vector struct {
	*testing.T
	fields map[string]string
}

var checks = map[string]func(vector){
	"take":    checkTake,
	"field":   checkField,
	"text":    func(v vector) { checkWritten(v); checkRead(v) },
	"serial":  checkWritten,
	"read":    checkRead,
	"refused": checkRefused,
	"uuid7":   checkUUID7,
	"batch":   checkBatch,
	"error":   checkError,

	// A test can't pause this client's take. TestBorrowersThatRaceForAWordShareNoNumber does the interrupting.
	"interrupted_take": nil,

	// This client takes no ID apart.
	"preset": nil,
	"layout": nil,
}

func TestVectors(t *testing.T) {
	content, err := os.ReadFile("../../tests/vectors/vectors.txt")
	must(t, err)
	unescape := strings.NewReplacer(`\t`, "\t", `\r`, "\r", `\n`, "\n")
	seen := map[string]bool{}
	for index, line := range strings.Split(string(content), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		parts := strings.Split(line, "\t")
		check, isKnown := checks[parts[0]]
		if !isKnown {
			t.Fatalf("line %d is of the unknown kind %q", index+1, parts[0])
		}
		seen[parts[0]] = true
		fields := map[string]string{}
		for _, part := range parts[1:] {
			name, value, _ := strings.Cut(part, "=")
			fields[name] = unescape.Replace(value)
		}
		if check != nil {
			t.Run(fmt.Sprint("line ", index+1), func(t *testing.T) { check(vector{t, fields}) })
		}
	}
	equal(t, len(seen), len(checks))
}

func (v vector) number(name string) uint64 {
	if v.fields[name] == "" {
		return 0
	}
	number, err := strconv.ParseUint(v.fields[name], 10, 64)
	must(v.T, err)
	return number
}

func (v vector) uuid(name string) UUID {
	id, err := ParseUUID(v.fields[name])
	must(v.T, err)
	return id
}

func (v vector) style() *style {
	forms := map[string]form{"integer": formInteger, "uuid7": formUUID7, "uuid4": formUUID4}
	writings := map[string]writing{"plain": plain, "base32": base32, "ulid": ulid, "type_id": typeID, "serial": serial}
	fixed := func(name string) string { return strings.Replace(v.fields[name], "{key}", string(keyMark), 1) }
	s := &style{
		form:    forms[v.fields["form"]],
		writing: writings[v.fields["style"]],
		width:   uint8(v.number("width")),
		before:  fixed("before"),
		after:   fixed("after"),
	}
	equal(v.T, s.isValid(), true)
	return s
}

func checkTake(v vector) {
	l := &loan{terms: new(termsFile), cursors: new(cursorFile), borrower: 6}
	l.terms.lender.Store(uint32(v.number("lender")))
	l.terms.writtenAtMillis.Store(int64(v.number("written_at_ms")))
	l.terms.shape = shape{
		increment:      v.number("increment"),
		epochMillis:    int64(v.number("epoch_ms")),
		tickMillis:     v.number("tick_ms"),
		maxLeadMillis:  v.number("max_lead_ms"),
		seed:           v.number("seed"),
		countBits:      uint8(v.number("count_bits")),
		tickShift:      uint8(v.number("tick_shift")),
		countShift:     uint8(v.number("count_shift")),
		countsEachTick: v.number("counts_each_tick") == 1,
	}
	word, limits, note := &l.cursors.word, &l.terms.limits, placeNote{}
	if v.number("place") == 1 {
		note = placeNote{mostPlaces - 1, v.number("told_tenancy")}
		place := &l.terms.places[note.index]
		place.tenancy.Store(v.number("tenancy"))
		place.bias.Store(v.number("bias"))
		word, limits = &l.cursors.words[note.index], &place.limits
	}
	limits.floor.Store(v.number("floor"))
	limits.tickLimit.Store(v.number("tick_limit"))
	limits.countLimit.Store(v.number("count_limit"))
	limits.nodeBits.Store(v.number("node_bits"))
	word.Store(v.number("word"))

	taken := l.take(note, v.number("highest"), v.number("n"), int64(v.number("now_ms")))
	equal(v.T, taken, run{v.number("first"), v.number("stride"), v.number("count")})
	equal(v.T, word.Load(), v.number("word_after"))
	equal(v.T, l.cursors.takenBy[6].Load(), v.number("count"))
}

func checkField(v vector) {
	bits, ok := (&style{fieldMask: v.number("mask")}).fieldBitsOf(v.fields["value"])
	equal(v.T, ok, true)
	equal(v.T, bits, v.number("bits"))
}

func checkWritten(v vector) {
	if style := v.style(); style.form == formInteger {
		equal(v.T, style.writeNumber(v.number("id"), v.fields["key"]), v.fields["text"])
	} else {
		equal(v.T, style.writeUUID(v.uuid("id")), v.fields["text"])
	}
}

// read gives the ID as the vectors write it.
func (v vector) read() (string, bool) {
	style := v.style()
	if style.form == formInteger {
		number, ok := style.readNumber(v.fields["text"])
		return fmt.Sprint(number), ok
	}
	id, ok := style.readUUID(v.fields["text"])
	return id.String(), ok
}

func checkRead(v vector) {
	id, ok := v.read()
	equal(v.T, ok, true)
	equal(v.T, id, v.fields["id"])
}

func checkRefused(v vector) {
	_, ok := v.read()
	equal(v.T, ok, false)
}

func checkUUID7(v vector) {
	equal(v.T, makeUUID7(v.number("number"), v.number("random")).String(), v.fields["uuid"])
}

func checkBatch(v vector) {
	last := pace{used: v.number("used"), window: time.Duration(v.number("window_ms")) * time.Millisecond}
	equal(v.T, last.batchSize(time.Duration(v.number("elapsed_ns"))), v.number("size"))
}

func checkError(v vector) {
	if name := v.fields["name"]; name == "not_admin" || name == "would_block" {
		return // This client has no call that gives them.
	}
	code := Code(v.number("code"))
	equal(v.T, code.Error(), v.fields["name"])
	equal(v.T, IsTransient(fmt.Errorf("wrapped: %w", &Error{Code: code})), v.number("transient") == 1)
}
