package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// Transient marks err as one that may pass if the call is made again. No other error is retried.
func Transient(err error) error {
	if err == nil {
		return nil
	}
	return transientError{err}
}

// IsTransient reports whether err was marked by Transient.
func IsTransient(err error) bool {
	var marked transientError
	return errors.As(err, &marked)
}

// Retry says how transient errors are retried. The zero Retry has the defaults.
type Retry struct {
	// For bounds the time spent on one call: five minutes by default.
	For time.Duration
	// Pause is the first wait, 200 ms by default. It grows by half each time, up to 25 times itself.
	Pause time.Duration
}

// Do calls fn until it succeeds, fails for good, runs out of time or ctx ends.
func (r Retry) Do(ctx context.Context, fn func() error) error {
	limit, first := cmp.Or(r.For, 5*time.Minute), cmp.Or(r.Pause, 200*time.Millisecond)
	deadline := time.Now().Add(limit)
	for pause := first; ; pause = min(pause*3/2, 25*first) {
		err := fn()
		if err == nil || !IsTransient(err) {
			return err
		}
		if time.Now().After(deadline) {
			// The chain is cut so that an outer Retry does not start over.
			return fmt.Errorf("still failing after %s: %s", limit, err.Error())
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while retrying: %s", context.Cause(ctx), err.Error())
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}
