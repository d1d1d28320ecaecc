package idmint

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const mostNameBytes = 128

// checkName takes "generator" or "generator:key".
func checkName(name string) error {
	generator, key, hasKey := strings.Cut(name, ":")
	switch {
	case len(name) > mostNameBytes:
		return newError(ErrInvalid, "a name is at most %d bytes with its key, and this one has %d; shorten it",
			mostNameBytes, len(name))
	case !isPrintable(name):
		return newError(ErrInvalid, "the name %s must be UTF-8 without control characters", quote(name))
	case generator == "" || hasKey && key == "":
		return newError(ErrInvalid, "the name %s has an empty part; write GENERATOR or GENERATOR:KEY", quote(name))
	}
	return nil
}

func keyIn(name string) string {
	_, key, _ := strings.Cut(name, ":")
	return key
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && strings.IndexFunc(text, unicode.IsControl) < 0
}

// printable keeps text from steering a terminal or forging a line in a log.
func printable(text string) string {
	var safe strings.Builder
	for _, letter := range text { // Invalid UTF-8 comes as U+FFFD.
		if unicode.IsControl(letter) {
			fmt.Fprintf(&safe, `\x%02x`, letter)
		} else {
			safe.WriteRune(letter)
		}
	}
	return safe.String()
}

// quote shows a user's text in a message: escaped, in quotes, and cut short when long.
func quote(text string) string {
	if utf8.RuneCountInString(text) > mostNameBytes {
		return fmt.Sprintf("%.*q...", mostNameBytes, text)
	}
	return fmt.Sprintf("%q", text)
}
