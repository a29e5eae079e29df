package diskstore

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"syscall"
)

var (
	// ErrFull marks an operation that failed for lack of room.
	ErrFull = errors.New("the disk is full: free some space and try again")
	// ErrDamaged marks the error by which a Snapshot reports damage.
	ErrDamaged = errors.New("the store is damaged")
	// ErrLocked means that the store is already open, here or in another process.
	ErrLocked = errors.New("the store is in use: stop the process that has it open")
	// ErrClosed means that the store was used after Close.
	ErrClosed = errors.New("the store is closed")
	// ErrReadOnly is the answer of a Snapshot to a write.
	ErrReadOnly = errors.New("a snapshot of the store cannot be written")
	// ErrTooLarge marks a key or a value past its limit.
	ErrTooLarge = errors.New("too large for the store")
)

// MarkFull adds ErrFull to an error that came of a lack of room. It goes by
// the text because Badger flattens the errors that it wraps.
func MarkFull(err error) error {
	if err == nil || errors.Is(err, ErrFull) {
		return err
	}
	causes := []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}
	if runtime.GOOS == "windows" {
		const handleDiskFull, diskFull = 39, 112
		causes = []syscall.Errno{handleDiskFull, diskFull}
	}
	for _, cause := range causes {
		if strings.Contains(err.Error(), cause.Error()) {
			return fmt.Errorf("%w (%w)", ErrFull, err)
		}
	}
	return err
}
