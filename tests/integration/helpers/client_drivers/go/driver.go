// Driver drives the Go client, as test_client_scenarios.py describes.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"idmint"
)

var (
	ctx       = context.Background()
	generator *idmint.Generator
)

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.SplitN(lines.Text(), " ", 3)
		number, err := strconv.Atoi(words[1])
		if err != nil {
			log.Fatal(err)
		}
		answers, err := obey(words[0], number, words[2:])
		var failure *idmint.Error
		switch {
		case err == nil:
			fmt.Println(append([]any{"ok"}, answers...)...)
		case !errors.As(err, &failure):
			log.Fatal(err)
		case idmint.IsTransient(err):
			fmt.Println("error", int(failure.Code), 1, failure.Message)
		default:
			fmt.Println("error", int(failure.Code), 0, failure.Message)
		}
	}
}

func obey(verb string, number int, rest []string) ([]any, error) {
	switch verb {
	case "open":
		return nil, open(rest[0], time.Duration(number)*time.Millisecond)
	case "batch":
		ids, err := generator.NextN(ctx, number)
		return []any{strings.Trim(fmt.Sprint(ids), "[]")}, err
	}
	answers := make([]any, number)
	for i := range answers {
		var err error
		if answers[i], err = callOnce(verb, strings.Join(rest, ""), len(rest) > 0); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func open(name string, timeout time.Duration) (err error) {
	if generator != nil {
		generator.Close()
	}
	generator, err = idmint.Open(name, idmint.WithTimeout(timeout))
	return err
}

func callOnce(verb, text string, hasText bool) (any, error) {
	switch {
	case verb == "next" && hasText:
		return generator.NextFor(ctx, text)
	case verb == "next":
		return generator.Next(ctx)
	case verb == "text" && hasText:
		return generator.NextTextFor(ctx, text)
	case verb == "text":
		return generator.NextText(ctx)
	case verb == "uuid":
		return generator.NextUUID(ctx)
	case verb == "from-text":
		return generator.FromText(ctx, text)
	case verb == "uuid-from-text":
		return generator.UUIDFromText(ctx, text)
	case verb == "to-text":
		return toText(text)
	}
	return nil, fmt.Errorf("unknown verb %q", verb)
}

func toText(given string) (string, error) {
	if id, err := strconv.ParseInt(given, 10, 64); err == nil {
		return generator.ToText(ctx, id)
	}
	id, err := idmint.ParseUUID(given)
	if err != nil {
		return "", err
	}
	return generator.UUIDToText(ctx, id)
}
