package acl

import (
	"errors"
	"fmt"
)

// Kinds of refusal, for errors.Is.
var (
	// ErrDenied matches every DeniedError, and ErrRemoved.
	ErrDenied = errors.New("permission denied")
	// ErrRemoved means that an agent's membership was revoked.
	ErrRemoved = fmt.Errorf("%w: the agent was removed from the network", ErrDenied)
	// ErrStranger means that a key is not known to be a member.
	ErrStranger = errors.New("not a member of this network")
	// ErrUnknownAgent means that no agent has the name or key given.
	ErrUnknownAgent = errors.New("no such agent in the network")
	// ErrNoGrant means that a delta names no grant that lets its author store it.
	ErrNoGrant = errors.New("delta without a grant")
	// ErrTicket matches a ticket that is mistyped, unknown, used or expired.
	ErrTicket = errors.New("ticket refused")
)

// DeniedError says which right an agent lacks.
type DeniedError struct {
	Agent     string
	Right     Right
	Namespace string
}

func (e *DeniedError) Error() string {
	if e.Namespace == "" {
		return fmt.Sprintf("permission denied: %s lacks the %s right; act as an agent that has it", e.Agent, e.Right)
	}
	return fmt.Sprintf("permission denied: %s has no %s right on %q; an admin can grant it", e.Agent, e.Right, e.Namespace)
}

// Is matches ErrDenied.
func (e *DeniedError) Is(target error) bool { return target == ErrDenied }
