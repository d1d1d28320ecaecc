package idmint

import (
	"context"
	"errors"
	"fmt"
)

// A Code says what kind of thing went wrong. Test for one with errors.Is(err, idmint.ErrExhausted). The numbers
// are those of the protocol and the C library, and never change.
type Code uint8

// The codes that a call can give.
const (
	ErrInvalid       Code = 1  // a malformed name, argument or text
	ErrUnsupported   Code = 2  // the daemon does not offer this
	ErrUnknownName   Code = 3  // the daemon has no such generator
	ErrNoNode        Code = 4  // the host has no node number
	ErrExhausted     Code = 5  // the generator has run out
	ErrClockRollback Code = 6  // the clock went back, and on_rollback is refuse
	ErrUnavailable   Code = 7  // the disk or a store has failed, or an admin has paused the generator
	ErrTimeout       Code = 8  // no answer in time
	ErrTooManyKeys   Code = 10 // a new key past max_keys
	ErrBusy          Code = 11 // the daemon is at a limit on connections
	ErrUnauthorized  Code = 13 // over TCP, the password is missing or wrong
	ErrNoDaemon      Code = 64 // nothing listens on the socket
	ErrNoPermission  Code = 65 // this user may not use the socket
	ErrWrongKind     Code = 66 // an integer from a serial or a UUID generator, or the reverse
	ErrBadReply      Code = 67 // what listens on the socket is not idmintd
	ErrSystem        Code = 68 // out of memory or descriptors
)

// Callers never see these.
const (
	codeOK           Code = 0
	codeMadeByClient Code = 12
	codeTextOnly     Code = 14
)

// ErrClosed is the error of every call on a closed handle. It has no code.
var ErrClosed = errors.New("idmint: this handle is closed; open a new one")

// ErrBadText matches the error of [Generator.FromText] and [Generator.UUIDFromText] for text that is no ID. Its
// code is [ErrInvalid], which a program's own mistakes have too.
var ErrBadText = errors.New("idmint: the text is no ID")

var errNotOpened = newError(ErrInvalid,
	"this Generator is a copy or a zero value; use the pointer from Open or InMemory")

var codeNames = map[Code]string{
	ErrInvalid:       "invalid",
	ErrUnsupported:   "unsupported",
	ErrUnknownName:   "unknown_name",
	ErrNoNode:        "no_node",
	ErrExhausted:     "exhausted",
	ErrClockRollback: "clock_rollback",
	ErrUnavailable:   "unavailable",
	ErrTimeout:       "timeout",
	ErrTooManyKeys:   "too_many_keys",
	ErrBusy:          "busy",
	codeMadeByClient: "made_by_client",
	ErrUnauthorized:  "unauthorized",
	codeTextOnly:     "text_only",
	ErrNoDaemon:      "no_daemon",
	ErrNoPermission:  "no_permission",
	ErrWrongKind:     "wrong_kind",
	ErrBadReply:      "bad_reply",
	ErrSystem:        "system",
}

// Error gives the code's name, as HTTP and the metrics show it.
func (c Code) Error() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("code %d", uint8(c))
}

func (c Code) isTransient() bool {
	return c == ErrClockRollback || c == ErrUnavailable || c == ErrTimeout || c == ErrBusy || c == ErrNoDaemon
}

// An Error is what every failed call gives, except for [context.Canceled] and [ErrClosed]. One that ran out of
// time, by its context or by the handle's timeout, also matches [context.DeadlineExceeded].
type Error struct {
	Code    Code
	Message string // the cause and the remedy, safe to print

	mayTryAgain bool // The daemon says so, perhaps of a code that is newer than this package.
	alsoMatches error
}

func newError(code Code, format string, values ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, values...)}
}

func (e *Error) Error() string { return "idmint: " + e.Message }

// Unwrap gives the code, which is how errors.Is finds it.
func (e *Error) Unwrap() error { return e.Code }

// Is matches [ErrBadText], and [context.DeadlineExceeded] if the call ran out of time. That includes the daemon's
// own timeout, which comes a moment before the call's.
func (e *Error) Is(target error) bool {
	return target == e.alsoMatches || target == context.DeadlineExceeded && e.Code == ErrTimeout
}

// IsTransient tells whether the call that gave err may succeed later with nobody's help, as after an outage.
func IsTransient(err error) bool {
	if failure := (*Error)(nil); errors.As(err, &failure) && failure.mayTryAgain {
		return true
	}
	var code Code
	return errors.As(err, &code) && code.isTransient()
}
