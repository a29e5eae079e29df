package diskstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger"
	"github.com/dgraph-io/badger/options"
	"github.com/dgraph-io/badger/skl"
	"github.com/dgraph-io/badger/table"
	"github.com/dgraph-io/badger/y"

	"github.com/factmesh/factmesh/internal/limits"
)

// A position is a place in the value logs.
type position struct {
	log    int
	offset int64
}

func (p position) before(q position) bool {
	return p.log < q.log || (p.log == q.log && p.offset < q.offset)
}

// A survey is what a read-only pass over a store found.
type survey struct {
	dir       string
	cause     string // the first damage found, or empty
	lostBytes int64

	head        position // the index covers the logs up to here, so they once reached it
	looseTables int      // tables that have not been merged
	end         position // where the last whole commit ends
	crashed     bool     // there are bytes past head
	replayBytes int64    // at least the memtable that the writes past head need
}

// A scope says how much of the value logs a survey reads.
type scope bool

const (
	everyLog scope = true
	pastHead scope = false
)

// surveyStore returns an error only for what is not damage, such as a file
// that may not be read.
func surveyStore(dir string, scope scope) (*survey, error) {
	s := &survey{dir: dir}
	logs, err := s.list()
	if err != nil {
		return nil, err
	}
	return s, s.readLogs(logs, scope, func(log int, from int64, visit func(record) error) (logScan, error) {
		return scanFile(filepath.Join(dir, logName(log)), from, visit)
	})
}

// list checks the index and returns the value logs. The index comes first, so
// that logs which grow meanwhile only gain on it.
func (s *survey) list() ([]int, error) {
	hasManifest, err := s.readIndex()
	if err != nil {
		return nil, err
	}
	logs, err := listLogs(s.dir)
	if !hasManifest && len(logs) > 0 {
		s.damaged(0, "%s is missing", badger.ManifestFilename)
	}
	return logs, err
}

// A logReader scans the numbered value log; see scanner.scan.
type logReader func(log int, from int64, visit func(record) error) (logScan, error)

func (s *survey) damaged(lostBytes int64, format string, args ...any) {
	s.lostBytes += lostBytes
	if s.cause == "" {
		s.cause = fmt.Sprintf(format, args...)
	}
}

func (s *survey) err() error {
	if s.cause == "" {
		return nil
	}
	return fmt.Errorf("%w: in %s, %s; opening it again sets it aside and keeps what is intact", ErrDamaged, s.dir, s.cause)
}

func (s *survey) readIndex() (hasManifest bool, err error) {
	file, err := os.Open(filepath.Join(s.dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = file.Close() }()
	// Badger reports a file that cannot be read as one with bad contents.
	if _, err := io.Copy(io.Discard, io.NewSectionReader(file, 0, math.MaxInt64)); err != nil {
		return true, err
	}
	manifest, _, err := badger.ReplayManifestFile(file)
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		s.damaged(0, "%s cannot be decoded (%s)", badger.ManifestFilename, reason)
	}
	for _, id := range slices.Sorted(maps.Keys(manifest.Tables)) {
		if manifest.Tables[id].Level == 0 {
			s.looseTables++
		}
		if err := s.readTable(table.IDToFilename(id), manifest.Tables[id].Checksum); err != nil {
			return true, err
		}
	}
	return true, nil
}

// readTable checks one table and advances head to the one that it records.
func (s *survey) readTable(name string, checksum []byte) error {
	file, err := os.Open(filepath.Join(s.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		s.damaged(0, "%s is missing", name)
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	t, err := table.OpenTable(file, options.LoadToRAM, checksum)
	if err != nil {
		if !strings.HasPrefix(err.Error(), "CHECKSUM_MISMATCH") {
			return err
		}
		s.damaged(0, "%s fails its checksum", name)
		return nil
	}
	it := t.NewIterator(false)
	defer func() { _ = it.Close() }()
	headKey := []byte("!badger!head")
	it.Seek(y.KeyWithTs(headKey, math.MaxUint64))
	if it.Valid() && bytes.Equal(y.ParseKey(it.Key()), headKey) {
		pointer := it.Value().Value // log, length and offset of the last record indexed
		field := func(i int) int64 { return int64(binary.BigEndian.Uint32(pointer[4*i:])) }
		if head := (position{int(field(0)), field(2) + field(1)}); s.head.before(head) {
			s.head = head
		}
	}
	return nil
}

func (s *survey) readLogs(logs []int, scope scope, scan logReader) error {
	next := 0
	for i, log := range logs {
		if log != next {
			s.damaged(int64(log-next)*limits.StoreLogBytes, "%s is missing", logName(next))
		}
		next = log + 1
		if scope == pastHead && log < s.head.log {
			continue
		}
		if err := s.readLog(log, i == len(logs)-1, scope, scan); err != nil {
			return err
		}
	}
	if next <= s.head.log && s.head != (position{}) {
		s.damaged(int64(s.head.log-next)*limits.StoreLogBytes+s.head.offset, "%s is missing", logName(next))
	}
	return nil
}

func (s *survey) readLog(log int, last bool, scope scope, scan logReader) error {
	var from, reached int64 // reached is a length that the log is known to have had
	if log == s.head.log {
		reached = s.head.offset
	}
	if scope == pastHead {
		from = reached
	}
	found, err := scan(log, from, func(rec record) error {
		if !(position{log, rec.offset}).before(s.head) {
			s.replayBytes += int64(skl.MaxNodeSize+len(rec.key)) + indexEntryBytes
		}
		return nil
	})
	if err != nil {
		return err
	}
	if !last {
		reached = max(reached, found.size, limits.StoreLogBytes+1)
	}
	if found.firstBad >= 0 {
		s.damaged(found.badBytes, "%s has bad bytes at offset %d", logName(log), found.firstBad)
	}
	if found.committed < reached {
		s.damaged(max(0, reached-found.read), "%s is cut short or unreadable from offset %d", logName(log), found.committed)
	}
	s.end = position{log, found.committed}
	s.crashed = s.head.before(position{log, found.size})
	return nil
}

func logName(log int) string { return fmt.Sprintf("%06d.vlog", log) }

// listLogs returns the numbers of the value logs in dir, in order.
func listLogs(dir string) ([]int, error) {
	entries, err := os.ReadDir(dir)
	var logs []int
	for _, entry := range entries {
		log, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".vlog"))
		if err == nil && log >= 0 && entry.Name() == logName(log) {
			logs = append(logs, log)
		}
	}
	slices.Sort(logs)
	return logs, err
}
