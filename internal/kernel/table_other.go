//go:build !linux

package kernel

import (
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

// Serve does nothing.
func (*Table) Serve(map[uint16][]*replies.Service) {}

// Settle does nothing.
func (*Table) Settle() {}

// Close does nothing.
func (*Table) Close() {}
