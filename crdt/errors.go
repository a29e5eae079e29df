package crdt

import (
	"errors"
	"fmt"
)

// Kinds of refusal, for errors.Is. Nothing was written.
var (
	// ErrInvalid matches every FieldError.
	ErrInvalid = errors.New("invalid input")
	// ErrTooLarge matches a FieldError about a value past its limit.
	ErrTooLarge = errors.New("past a limit")
	// ErrStale matches every StaleError.
	ErrStale = errors.New("stale version")
	// ErrChanged refuses an undo or a redo in a slot that has changed since.
	ErrChanged = errors.New("the slot has changed since")
)

// FieldError is bad input, with the field at fault.
type FieldError struct {
	Field    string
	Problem  string
	TooLarge bool
}

// Invalid returns a FieldError whose problem completes "field ...".
func Invalid(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// CheckSize returns a FieldError if size, counted in unit, is past limit.
func CheckSize(field string, size, limit int, unit string) error {
	if size <= limit {
		return nil
	}
	return &FieldError{field, fmt.Sprintf("has %d %s, and the limit is %d", size, unit, limit), true}
}

func (e *FieldError) Error() string { return e.Field + " " + e.Problem }

// Is matches ErrInvalid, and ErrTooLarge where that is the problem.
func (e *FieldError) Is(target error) bool {
	return target == ErrInvalid || target == ErrTooLarge && e.TooLarge
}

// BatchError says which operation of several a batch was refused for.
type BatchError struct {
	Index int
	Err   error
}

func (e *BatchError) Error() string { return fmt.Sprintf("facts[%d]: %v", e.Index, e.Err) }
func (e *BatchError) Unwrap() error { return e.Err }

// StaleError is a failed IfVersion, with what is needed to try again. With no
// Expected, it refuses a value that Resolve has overruled.
type StaleError struct {
	Subject, Predicate string
	Expected, Version  Version
	// Current is as in Result.
	Current *Claim
}

func (e *StaleError) Error() string {
	if e.Expected == "" {
		return fmt.Sprintf("stale version: %s %s was resolved against this value; to reopen it, pass its version, %s",
			brief(e.Subject), brief(e.Predicate), e.Version)
	}
	return fmt.Sprintf("stale version: %s %s is at version %s, not %s; read it again and retry",
		brief(e.Subject), brief(e.Predicate), e.Version, e.Expected)
}

// Is matches ErrStale.
func (e *StaleError) Is(target error) bool { return target == ErrStale }
