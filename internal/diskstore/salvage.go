package diskstore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/factmesh/factmesh/internal/durable"
)

const (
	setAsideSuffix = ".damaged-"
	reportName     = "DAMAGE.json" // the one file added to a store that is set aside
)

// Damage describes a damaged store that Open set aside.
type Damage struct {
	SetAside  string `json:"-"`          // the folder that holds the damaged store
	Cause     string `json:"cause"`      // the first damage found
	LostBytes int64  `json:"lost_bytes"` // about how much of the value logs was unreadable or gone
	Salvaged  int    `json:"salvaged"`   // how many values the fresh store began with
}

// String says what happened and what to do about it.
func (d Damage) String() string {
	return fmt.Sprintf("the store was damaged (%s): %d values were salvaged and about %d bytes were lost. "+
		"The damaged copy is in %s; check the disk, and delete that folder once any lost data is back from peers or a backup",
		d.Cause, d.Salvaged, d.LostBytes, d.SetAside)
}

// Damage lists the damaged stores that this or an earlier Open set aside, for
// as long as their folders exist.
func (s *Store) Damage() []Damage {
	all, err := listDamage(s.dir)
	if err != nil {
		s.logger.Warn("cannot look for damaged stores", "error", err)
	}
	return all
}

func listDamage(dir string) ([]Damage, error) {
	parent := filepath.Dir(dir)
	entries, err := os.ReadDir(parent)
	var all []Damage
	for _, entry := range entries {
		d := Damage{SetAside: filepath.Join(parent, entry.Name())}
		if !entry.IsDir() && entry.Type() != fs.ModeSymlink || !strings.HasPrefix(d.SetAside, dir+setAsideSuffix) {
			continue
		}
		report, err := os.ReadFile(filepath.Join(d.SetAside, reportName))
		if err != nil || json.Unmarshal(report, &d) != nil {
			d.Cause = "its " + reportName + " cannot be read, so the cause and the counts are unknown"
		}
		all = append(all, d)
	}
	return all, err
}

// salvage replaces a damaged store with a fresh one that holds its intact
// values.
func salvage(found *survey, logger *slog.Logger, perishable []datastore.Key) error {
	dir := found.dir
	d := Damage{Cause: found.cause, LostBytes: found.lostBytes}
	var err error
	if d.Salvaged, err = copyIntact(dir, logger, perishable); err == nil {
		d.SetAside, err = setAside(dir, d)
	}
	if err := errors.Join(err, settle(dir)); err != nil {
		return err
	}
	logger.Warn(d.String())
	return nil
}

// setAside adds the report to dir and moves it to the first free name.
func setAside(dir string, d Damage) (string, error) {
	report, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	if err := durable.WriteFile(filepath.Join(dir, reportName), report); err != nil {
		return "", err
	}
	for n := 1; ; n++ {
		aside := dir + setAsideSuffix + strconv.Itoa(n)
		if _, err := os.Lstat(aside); err != nil {
			return aside, durable.Rename(dir, aside)
		}
	}
}

// copyIntact repeats every intact write of the store in dir on a new store,
// and returns how many values that leaves. Where the last write to a key is
// lost, the one before it stands, so the perishable keys are left out.
func copyIntact(dir string, logger *slog.Logger, perishable []datastore.Key) (count int, err error) {
	logs, err := listLogs(dir)
	if err != nil {
		return 0, err
	}
	to, err := newCopy(dir, logger)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, to.store.stop()) }()

	ctx := context.Background()
	repeat := func(rec record) error {
		key := datastore.NewKey(string(rec.key))
		if slices.Contains(perishable, key) {
			return nil
		}
		return to.add(ctx, change{key: key, value: bytes.Clone(rec.value), delete: rec.meta&metaDelete != 0})
	}
	for _, log := range logs {
		if _, err := scanFile(filepath.Join(dir, logName(log)), 0, repeat); err != nil {
			return 0, err
		}
	}
	if err := to.flush(ctx); err != nil {
		return 0, err
	}
	return countValues(ctx, to.store)
}

func countValues(ctx context.Context, s *Store) (count int, err error) {
	for _, err := range datastore.QueryIter(ctx, s, query.Query{KeysOnly: true}) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}
