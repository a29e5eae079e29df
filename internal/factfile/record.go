package factfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
)

// Record is one fact in a file.
type Record struct {
	Line int
	// Namespace is empty, and Many nil, if the file does not say.
	Namespace string
	Many      *bool
	crdt.Fact

	// others are the members of metadata that came from unknown columns.
	others map[string]json.RawMessage
}

// field is a column of a table, or a member of a JSON object.
type field struct {
	name string
	// aliases are other names that people give it.
	aliases string
	get     func(*crdt.Claim) string
	// set is nil for what an export tells and an import cannot choose.
	set func(r *Record, value string) error
}

// fields are in the order of an export. The first four are those of a file
// without a header.
var fields = []field{
	{"subject", "subj head entity", func(c *crdt.Claim) string { return c.Subject }, setText(func(r *Record) *string { return &r.Subject })},
	{"predicate", "pred relation attribute property", func(c *crdt.Claim) string { return c.Predicate }, setText(func(r *Record) *string { return &r.Predicate })},
	{"object", "obj tail value", func(c *crdt.Claim) string { return c.Object }, setText(func(r *Record) *string { return &r.Object })},
	{"confidence", "conf", func(c *crdt.Claim) string { return strconv.FormatFloat(c.Confidence, 'f', -1, 64) }, setConfidence},
	{"namespace", "", func(c *crdt.Claim) string { return c.Namespace }, setText(func(r *Record) *string { return &r.Namespace })},
	{"many", "", func(c *crdt.Claim) string { return strconv.FormatBool(c.Many) }, setMany},
	{"kind", "", func(c *crdt.Claim) string { return c.Kind }, setText(func(r *Record) *string { return &r.Kind })},
	{"source", "", func(c *crdt.Claim) string { return c.Source }, setText(func(r *Record) *string { return &r.Source })},
	{"revision", "", func(c *crdt.Claim) string { return c.Revision }, setText(func(r *Record) *string { return &r.Revision })},
	{"observed_at", "", func(c *crdt.Claim) string { return timeText(c.ObservedAt) }, setTime(func(r *Record) *time.Time { return &r.ObservedAt })},
	{"task", "", func(c *crdt.Claim) string { return c.Task }, setText(func(r *Record) *string { return &r.Task })},
	{"reason", "", func(c *crdt.Claim) string { return c.Reason }, setText(func(r *Record) *string { return &r.Reason })},
	{"expires_at", "", func(c *crdt.Claim) string { return timeText(c.ExpiresAt) }, setTime(func(r *Record) *time.Time { return &r.ExpiresAt })},
	{"derived_from", "", func(c *crdt.Claim) string { return strings.Trim(fmt.Sprint(c.DerivedFrom), "[]") }, setDerivedFrom},
	{"conversation", "", func(c *crdt.Claim) string { return c.Conversation }, setText(func(r *Record) *string { return &r.Conversation })},
	{"metadata", "", func(c *crdt.Claim) string { return string(c.Metadata) }, setMetadata},
	{"agent", "", func(c *crdt.Claim) string { return c.Agent }, nil},
	{"time", "", func(c *crdt.Claim) string { return timeText(c.Time) }, nil},
	{"id", "", func(c *crdt.Claim) string { return c.ID.String() }, nil},
}

const (
	required   = 3
	positional = 4
)

var fieldsByName = func() map[string]*field {
	byName := map[string]*field{}
	for i, f := range fields {
		for name := range strings.FieldsSeq(f.name + " " + f.aliases) {
			if f.set != nil {
				byName[name], byName[plain(name)] = &fields[i], &fields[i]
			}
		}
	}
	return byName
}()

// plain returns a name without its case, spaces and punctuation.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func fieldNamed(name string) *field {
	if f := fieldsByName[name]; f != nil {
		return f
	}
	return fieldsByName[plain(name)]
}

func (f *field) apply(r *Record, value string) error {
	if value == "" {
		return nil
	}
	if err := f.set(r, value); err != nil {
		return lineError(r.Line, "%s is %.60q, %w", f.name, value, err)
	}
	return nil
}

func setText(at func(*Record) *string) func(*Record, string) error {
	return func(r *Record, value string) error {
		*at(r) = value
		return nil
	}
}

// A confidence has no leading zeros, so that the end of "$100,000" is not one.
var confidenceForm = regexp.MustCompile(`^\+?((?:0|[1-9]\d*)(?:[.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,3})?[\s\p{Zs}]*(%?)$`)

func setConfidence(r *Record, value string) error {
	parts := confidenceForm.FindStringSubmatch(value)
	if parts == nil {
		return errors.New("which is not a number such as 0.8 or 80%; if it is part of the object, put that in quotes")
	}
	x, _ := strconv.ParseFloat(strings.Replace(parts[1], ",", ".", 1)+parts[2], 64) // What overflows is past 1 too.
	if parts[3] != "" {
		x /= 100
	}
	if r.Confidence = &x; x > 1 {
		return errors.New("and must be from 0 to 1, or a percentage such as 80%")
	}
	return nil
}

func setMany(r *Record, value string) error {
	many, ok := map[string]bool{"true": true, "yes": true, "y": true, "1": true, "false": false, "no": false, "n": false, "0": false}[strings.ToLower(value)]
	if r.Many = &many; !ok {
		return errors.New("and must be true or false")
	}
	return nil
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
}

func setTime(at func(*Record) *time.Time) func(*Record, string) error {
	return func(r *Record, value string) (err error) {
		for _, layout := range timeLayouts {
			if *at(r), err = time.Parse(layout, strings.ReplaceAll(strings.Replace(value, " ", "T", 1), "/", "-")); err == nil {
				return nil
			}
		}
		return errors.New("and must be written year first, as in 2030-01-31 or 2030-01-31T09:00:00Z")
	}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// setDerivedFrom takes IDs with spaces between them, or a JSON list.
func setDerivedFrom(r *Record, value string) error {
	for word := range strings.FieldsFuncSeq(value, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`[]",`, c) }) {
		var id crdt.ID
		if id.UnmarshalText([]byte(word)) != nil {
			return errors.New("and must list the IDs of claims")
		}
		r.DerivedFrom = append(r.DerivedFrom, id)
	}
	return nil
}

func setMetadata(r *Record, value string) error {
	if r.Metadata = json.RawMessage(value); value[0] != '{' || !json.Valid(r.Metadata) {
		return errors.New("and must be a JSON object")
	}
	return nil
}

func (r *Record) keep(name string, value json.RawMessage) {
	if r.others == nil {
		r.others = map[string]json.RawMessage{}
	}
	r.others[name] = value
}

// finish checks that r is whole, and puts what it kept among its metadata.
func (f *File) finish(r *Record) (err error) {
	for i, value := range [required]string{r.Subject, r.Predicate, r.Object} {
		if value == "" {
			return lineError(r.Line, "%s is missing or empty", fields[i].name)
		}
	}
	// A claim's ID marks an export, whose other columns tell of the old claim.
	if r.others == nil || json.Unmarshal(r.others["id"], new(crdt.ID)) == nil {
		r.others = nil
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(r.others)) {
		if !f.kept[name] && len(f.kept) < limits.SurveyRows {
			f.kept[name] = true
			f.note("%.60q is not a field of a fact, and is kept in the metadata", name)
		}
	}
	if r.Metadata != nil {
		err = json.Unmarshal(r.Metadata, &r.others)
	}
	if err == nil {
		r.Metadata, err = json.Marshal(r.others)
	}
	r.others = nil
	return err
}

// Size is about how many bytes the record takes in a batch.
func (r *Record) Size() int {
	const fixed, perID = 64, 72
	return fixed + len(r.Subject) + len(r.Predicate) + len(r.Object) + len(r.Kind) + len(r.Source) + len(r.Revision) +
		len(r.Task) + len(r.Conversation) + len(r.Reason) + len(r.Metadata) + perID*len(r.DerivedFrom)
}
