package diskstore

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/factmesh/factmesh/internal/limits"
)

// A runway is synced zeros past the end of the last value log, which Badger then
// writes over. Syncing a file that has not grown writes no metadata, and takes a
// third less time. Badger cuts off what is left when it closes.
type runway struct {
	dir    string
	left   int // about how many zeros there are
	misses int // small commits in a row that found none
}

// spend accounts for a commit that takes at most size bytes of the log. Zeros
// pay only for a run of small commits, so they are laid once there is one.
func (r *runway) spend(size int) error {
	const small, run = limits.StoreRunwayBytes / 8, 16
	if r.left -= size; r.left >= 0 {
		return nil
	}
	if r.left, r.misses = 0, r.misses+1; size > small {
		r.misses = 0
	}
	if r.misses < run {
		return nil
	}
	r.left, r.misses = limits.StoreRunwayBytes, run-1
	return r.lay()
}

var blankPage [4 << 10]byte

// lay only appends, so it cannot harm a record. It stops at the size that every
// finished log exceeds, so none of those ever ends in zeros. It leaves a new log
// empty: a scan tells a torn commit on a runway by the commit before it.
func (r *runway) lay() error {
	logs, err := listLogs(r.dir)
	if len(logs) == 0 {
		return err
	}
	file, err := os.OpenFile(filepath.Join(r.dir, logName(logs[len(logs)-1])), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Size() > 0 {
		// By pages: after one large write, Linux syncs more than each commit has changed.
		for n := int(min(limits.StoreRunwayBytes, limits.StoreLogBytes-info.Size())); n > 0 && err == nil; n -= len(blankPage) {
			_, err = file.Write(blankPage[:min(n, len(blankPage))])
		}
	}
	return errors.Join(err, file.Sync(), file.Close())
}
