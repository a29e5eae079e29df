package peer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/eventlog"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/internal/diskstore"
	"github.com/factmesh/factmesh/internal/limits"
)

// ErrDamaged means that Verify, Backup or Restore found something wrong with a log.
var ErrDamaged = diskstore.ErrDamaged

// LogReport is what Verify, Backup or Restore found in a log.
type LogReport struct {
	Network string `json:"network"`
	// Deltas counts those that passed every check.
	Deltas int `json:"deltas"`
	// Holes counts the operations that lack their content, as erased ones do.
	Holes int `json:"holes"`
	// Problems name the first things that are wrong; MoreProblems counts the rest.
	Problems     []string `json:"problems,omitempty"`
	MoreProblems int      `json:"more_problems,omitzero"`
	// Warnings tell of damage that was repaired earlier, perhaps with loss.
	Warnings []string `json:"warnings,omitempty"`
}

func (r *LogReport) problem(format string, args ...any) {
	if len(r.Problems) < limits.VerifyProblems {
		r.Problems = append(r.Problems, fmt.Sprintf(format, args...))
	} else {
		r.MoreProblems++
	}
}

// logDamage is ErrDamaged in the words of a report's first problem.
type logDamage string

func (d logDamage) Error() string { return string(d) }
func (logDamage) Unwrap() error   { return ErrDamaged }

func (r *LogReport) err() error {
	switch others := len(r.Problems) - 1 + r.MoreProblems; {
	case others < 0:
		return nil
	case others == 0:
		return logDamage(r.Problems[0])
	default:
		return logDamage(fmt.Sprintf("%s (and %d more)", r.Problems[0], others))
	}
}

// Verify checks the peer in dir: its keys, the files of its store, every hash
// and signature, and that each delta has what it needs and a grant that admits
// it. If the log has problems the error is ErrDamaged, and the report names them.
//
// It takes no lock and changes nothing, so the peer may be running, in this
// process or another. It cannot read a log that is kept WithDatastore.
func Verify(ctx context.Context, dir string) (LogReport, error) {
	log, err := openStoredLog(ctx, dir)
	if err != nil {
		return LogReport{}, err
	}
	defer log.close()
	return log.check(ctx, func([]delta.Verified) error { return nil })
}

// storedLog is a peer's log as it was at one moment.
type storedLog struct {
	*diskstore.Snapshot
	network delta.ID
}

// openStoredLog reads the keys after the log. Keys are saved before the log
// names them, so from then on the files hold every key that this log needs.
func openStoredLog(ctx context.Context, dir string) (*storedLog, error) {
	snapshot, logErr := diskstore.OpenSnapshot(ctx, filepath.Join(dir, logDir))
	log := &storedLog{Snapshot: snapshot}
	k, err := (&home{dir: dir}).checkKeys()
	switch noLog := errors.Is(logErr, fs.ErrNotExist); {
	case err != nil:
	case k == nil && noLog:
		err = noPeer(dir)
	case k == nil:
		err = fmt.Errorf("%s has no %s: put that file back, or restore a backup in an empty directory", dir, keysFile)
	case noLog:
		err = fmt.Errorf("%s has keys but no log: start the peer to fetch it from the others, unless its program keeps the log elsewhere", dir)
	case logErr != nil:
		err = logErr
	default:
		log.network = k.Network
		return log, nil
	}
	log.close()
	return nil, err
}

// checkKeys is loadKeys, and also makes sure that any founder key can be read.
func (h *home) checkKeys() (*keys, error) {
	k, err := h.loadKeys()
	if err == nil {
		_, err = h.founder()
	}
	return k, err
}

func (l *storedLog) close() {
	if l.Snapshot != nil {
		_ = l.Close() // Its files were only read.
	}
}

// check passes the sound deltas to keep in arrival order, but each after all
// that it needs.
func (l *storedLog) check(ctx context.Context, keep func([]delta.Verified) error) (LogReport, error) {
	c := newLogChecker(l.network, keep)
	for _, damage := range l.Earlier {
		c.report.Warnings = append(c.report.Warnings, damage.String())
	}
	if l.Err != nil {
		c.report.problem("%v", l.Err)
	}
	storage, err := eventlog.OpenStorage(ctx, l, l.network)
	if errors.Is(err, diskstore.ErrReadOnly) {
		c.report.problem("the store does not say which network it is of: start the peer once to repair that")
		return c.report, c.report.err()
	} else if err != nil {
		return c.report, err
	}
	for record, err := range storage.Scan(ctx) {
		if errors.Is(err, eventlog.ErrDamaged) {
			c.report.problem("%v", err)
			continue
		} else if err == nil {
			err = c.add(record)
		}
		if err != nil {
			return c.report, err
		}
	}
	if err := c.flush(); err != nil {
		return c.report, err
	}
	// After a repair, what was lost is stored behind the deltas that need it.
	for before := -1; before != len(c.orphans); {
		orphans := c.orphans
		before, c.orphans = len(orphans), nil
		for _, o := range orphans {
			record, err := storage.Read(ctx, o.seq)
			if err == nil {
				err = errors.Join(ctx.Err(), c.add(record))
			}
			if err != nil {
				return c.report, err
			}
		}
		if err := c.flush(); err != nil {
			return c.report, err
		}
	}
	return c.finish()
}

// logChecker holds a stream of records to the rules that admitted them.
type logChecker struct {
	network delta.ID
	keep    func([]delta.Verified) error
	report  LogReport

	policy  *acl.Policy
	holes   map[delta.ID]int // of each sound delta, in its fullest copy
	orphans []orphanRecord

	pending []eventlog.Record
	bytes   int
}

// orphanRecord is a delta that came before one that it needs.
type orphanRecord struct {
	seq   eventlog.Seq
	needs delta.ID
}

func newLogChecker(network delta.ID, keep func([]delta.Verified) error) *logChecker {
	return &logChecker{
		network: network, keep: keep, report: LogReport{Network: network.String()},
		policy: acl.NewPolicy(), holes: map[delta.ID]int{},
	}
}

// add queues a record. An error is keep's: what is wrong goes in the report.
func (c *logChecker) add(record eventlog.Record) error {
	c.pending = append(c.pending, record)
	if c.bytes += len(record.Bytes()); c.bytes < limits.VerifyBytes {
		return nil
	}
	return c.flush()
}

func (c *logChecker) flush() error {
	records := c.pending
	if len(records) == 0 {
		return nil
	}
	c.pending, c.bytes = nil, 0
	verified, errs := make([]delta.Verified, len(records)), make([]error, len(records))
	onEveryCore(len(records), func(i int) { verified[i], errs[i] = records[i].Verify(c.network) })

	var sound []delta.Verified
	for i, record := range records {
		err := errs[i]
		if err == nil {
			if id, ok := c.missing(record.Delta); ok {
				c.orphans = append(c.orphans, orphanRecord{record.Seq, id})
				continue
			}
			err = c.policy.Admit(record.Delta)
		}
		if err != nil {
			c.report.problem("record %d (delta %s) is refused: %v", record.Seq, record.ID, err)
			continue
		}
		c.accept(record.Delta)
		sound = append(sound, verified[i])
	}
	return c.keep(sound)
}

func (c *logChecker) missing(d *delta.Delta) (delta.ID, bool) {
	for id := range d.Needs() {
		if _, held := c.holes[id]; !held {
			return id, true
		}
	}
	return delta.ID{}, false
}

func (c *logChecker) accept(d *delta.Delta) {
	holes := 0
	for i := range d.Ops {
		if d.Ops[i].Hole != nil {
			holes++
		}
	}
	before, held := c.holes[d.ID]
	if held {
		holes = min(holes, before)
	} else if !d.Sealed() {
		// Admission heeds no revocation, so what one had seen does not matter.
		c.policy.Apply(d, len(c.holes), func() []int { return nil })
	}
	c.holes[d.ID] = holes
	c.report.Deltas, c.report.Holes = len(c.holes), c.report.Holes+holes-before
}

// finish reports on all that has been flushed.
func (c *logChecker) finish() (LogReport, error) {
	if len(c.orphans) > 0 {
		first := c.orphans[0]
		c.report.problem("delta %s is missing, and %d records from record %d on wait for it or others: run the peer beside one that has them",
			first.needs, len(c.orphans), first.seq)
	}
	return c.report, c.report.err()
}
