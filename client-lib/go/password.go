package idmint

import (
	"io"
	"os"
	"strings"
)

const mostPasswordBytes = 512

// readPassword gives a file's first line. Its errors never show the content.
func readPassword(path string) (string, error) {
	refuse := func(format string, values ...any) (string, error) {
		return "", newError(ErrUnauthorized, "the password file %s "+format, append([]any{quote(path)}, values...)...)
	}
	content, err := readStart(path, 2*mostPasswordBytes)
	if err != nil {
		return refuse("can't be read: %s; check the path, and that this user may read it", causeOf(err))
	}
	line := strings.TrimPrefix(string(content), "\uFEFF")
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	switch line = strings.Trim(line, " \t"); {
	case line == "":
		return refuse("has no password on its first line; put it there")
	case len(line) > mostPasswordBytes:
		return refuse("has a password of more than %d bytes; shorten it", mostPasswordBytes)
	case !isPrintable(line):
		return refuse("is not plain text; save it as ASCII or UTF-8, and not as UTF-16")
	}
	return line, nil
}

func readStart(path string, bytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, bytes))
}
