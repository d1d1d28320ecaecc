package idmint

import (
	"context"
	"errors"
	"testing"
)

var background = context.Background()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want %v", err, target)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func next(t *testing.T, g *Generator) int64 {
	t.Helper()
	id, err := g.Next(background)
	must(t, err)
	return id
}

func nextFor(t *testing.T, g *Generator, key string) int64 {
	t.Helper()
	id, err := g.NextFor(background, key)
	must(t, err)
	return id
}
