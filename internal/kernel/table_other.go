//go:build !linux

package kernel

import (
	"context"
	"errors"

	"github.com/keeldns/keeldns/internal/pipeline"
	"github.com/keeldns/keeldns/internal/replies"
)

// Table exists on Linux only.
type Table struct{}

// Open fails with an *Unavailable.
func Open(Options) (*Table, error) {
	return nil, &Unavailable{WrongPlatform, errors.New("it needs Linux")}
}

// Offer does nothing.
func (*Table) Offer(replies.Replay, *pipeline.Exchange) {}

// Fits is never true.
func (*Table) Fits(replies.Replay, *pipeline.Exchange) bool { return false }

// Watch does nothing.
func (*Table) Watch(context.Context, func(*pipeline.Exchange)) {}

// Serve does nothing.
func (*Table) Serve(map[uint16][]*replies.Service) {}

// Settle does nothing.
func (*Table) Settle() {}

// Close does nothing.
func (*Table) Close() {}
