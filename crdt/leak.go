package crdt

import (
	"errors"
	"fmt"
	"strings"
)

// ErrCredential refuses a write that holds a private key or a token. A log that
// every peer keeps is the worst place for one. It is also an ErrInvalid.
var ErrCredential = errors.New("shared memory is no place for a credential")

// leak returns an ErrCredential if any text in c holds one, without quoting it.
func (c *Content) leak() error {
	err := leakIn(named{"object", c.Object}, named{"subject", c.Subject}, named{"predicate", c.Predicate})
	if x := c.Extra; x != nil && err == nil {
		return leakIn(named{"kind", x.Kind}, named{"source", x.Source}, named{"revision", x.Revision}, named{"task", x.Task},
			named{"reason", x.Reason}, named{"conversation", x.Conversation}, named{"metadata", string(x.Metadata)}, named{"owner", x.terms().Owner})
	}
	return err
}

type named struct{ field, text string }

func leakIn(parts ...named) error {
	for _, p := range parts {
		if what := findCredential(p.text); what != "" {
			return fmt.Errorf("%w: %w", ErrCredential,
				Invalid(p.field, "holds %s, so nothing was written; say where it is kept instead, or have an admin allow credentials in the namespace", what))
		}
	}
	return nil
}

// Sets of bytes.
const (
	upper     = 1 << iota // and digits
	lower                 // and digits
	dash                  // and the underscore
	dot                   // which joins the parts of some tokens
	base64Own             // + and /

	alnum   = upper | lower
	urlSafe = alnum | dash
	inToken = urlSafe | dot
)

var byteSets = func() (sets [256]uint8) {
	for set, members := range map[uint8]string{
		upper: "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", lower: "abcdefghijklmnopqrstuvwxyz0123456789",
		dash: "-_", dot: ".", base64Own: "+/",
	} {
		for _, b := range []byte(members) {
			sets[b] |= set
		}
	}
	return sets
}()

// span counts the bytes of set that text begins with, up to most.
func span(text string, set uint8, most int) (n int) {
	text = text[:min(len(text), most)]
	for n < len(text) && byteSets[text[n]]&set != 0 {
		n++
	}
	return n
}

// tokenFormat is a prefix that an issuer puts on its tokens, and what follows.
type tokenFormat struct {
	name     string
	prefixes []string
	follows  func(rest string) bool
}

// exactly, atLeast and random describe the rest of a token.
func exactly(n int, set uint8) func(string) bool {
	return func(rest string) bool { return span(rest, set, n) == n && span(rest[n:], set|alnum, 1) == 0 }
}

func atLeast(n int, set uint8) func(string) bool {
	return func(rest string) bool { return span(rest, set, n) == n }
}

// random is atLeast where dashes are allowed, less what reads as a-name-in-words.
func random(n int) func(string) bool {
	return func(rest string) bool {
		if span(rest, urlSafe, n) < n {
			return false
		}
		return strings.ToLower(rest[:n]) != rest[:n] || strings.Count(rest[:n], "-")+strings.Count(rest[:n], "_") < 2
	}
}

// tokenFormats has only what cannot be mistaken for a hash, a UUID or a name.
var tokenFormats = []tokenFormat{
	{"an AWS access key", []string{"AKIA", "ASIA"}, exactly(16, upper)},
	{"a GitHub token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, atLeast(36, alnum)},
	{"a GitHub token", []string{"github_pat_"}, random(50)},
	{"a GitLab token", []string{"glpat-"}, random(20)},
	{"a Slack token", []string{"xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"}, func(rest string) bool {
		return span(rest, urlSafe, 20) == 20 && '0' <= rest[0] && rest[0] <= '9'
	}},
	{"a Stripe key", []string{"sk_live_", "rk_live_"}, atLeast(24, alnum)},
	{"an Anthropic key", []string{"sk-ant-api03-", "sk-ant-admin01-", "sk-ant-oat01-"}, random(32)},
	{"an OpenAI key", []string{"sk-proj-", "sk-svcacct-", "sk-admin-"}, random(40)},
	{"an OpenAI key", []string{"sk-"}, exactly(48, alnum)},
	{"a Google API key", []string{"AIza"}, exactly(35, urlSafe)},
	{"an npm token", []string{"npm_"}, exactly(36, alnum)},
	{"a PyPI token", []string{"pypi-AgEIcHlwaS5vcmc"}, atLeast(40, urlSafe)},
	{"a Hugging Face token", []string{"hf_"}, exactly(34, alnum)},
	{"an age private key", []string{"AGE-SECRET-KEY-1"}, exactly(58, upper)},
	{"a Factmesh ticket", []string{"factmesh1"}, atLeast(100, lower)},
	{"a Factmesh token", []string{"fm_"}, func(rest string) bool {
		id, mac, _ := strings.Cut(rest[:span(rest, urlSafe, 64)], "_")
		return len(id) >= 12 && exactly(40, lower)(mac)
	}},
}

// shortestToken is no longer than any of them.
const shortestToken = 20

// candidate is a format, with one of its prefixes.
type candidate struct {
	prefix string
	*tokenFormat
}

// candidates has them by the first byte of the prefix.
var candidates = func() (all [256][]candidate) {
	for i, f := range tokenFormats {
		for _, prefix := range f.prefixes {
			all[prefix[0]] = append(all[prefix[0]], candidate{prefix, &tokenFormats[i]})
		}
	}
	return all
}()

// findCredential names the kind of credential in text, or returns "". It looks
// for long words from their ends, and so reads only a part of ordinary prose.
func findCredential(text string) string {
	if len(text) < shortestToken {
		return ""
	}
	if strings.IndexByte(text, '-') >= 0 && holdsPrivateKey(text) {
		return "a private key"
	}
	for start := 0; start+shortestToken <= len(text); {
		last := start + shortestToken - 1
		for last >= start && byteSets[text[last]]&inToken != 0 {
			last--
		}
		if last >= start {
			start = last + 1
			continue
		}
		what, end := findToken(text, start)
		if what != "" {
			return what
		}
		start = end + 1
	}
	return ""
}

// findToken looks through the long word at start, and returns where that ends. A
// token begins the word or a part of it. As in JSON and in URLs, \n and %20 are
// taken for what they stand for.
func findToken(text string, start int) (what string, end int) {
	switch before := text[:start]; {
	case strings.HasSuffix(before, `\`):
		what = tokenAt(text[start+1:])
	case strings.HasSuffix(before, "%"):
		what = tokenAt(text[start+2:])
	}
	dotted := false
	for end = start; what == ""; end++ {
		what = tokenAt(text[end:])
		if end += span(text[end:], alnum, len(text)); end == len(text) || byteSets[text[end]]&inToken == 0 {
			break
		}
		dotted = dotted || text[end] == '.'
	}
	if what == "" && dotted && holdsWebToken(text[start:end]) {
		what = "a signed JSON web token"
	}
	return what, end
}

func tokenAt(text string) string {
	if len(text) >= shortestToken {
		for _, c := range candidates[text[0]] {
			if rest, ok := strings.CutPrefix(text, c.prefix); ok && c.follows(rest) {
				return c.name
			}
		}
	}
	return ""
}

// holdsWebToken looks for two JSON objects in base64, and then a signature.
func holdsWebToken(word string) bool {
	for header, rest, ok := strings.Cut(word, ".eyJ"); ok; header, rest, ok = strings.Cut(rest, ".eyJ") {
		if _, signature, _ := strings.Cut(rest, "."); strings.Contains(header, "eyJ") && span(signature, urlSafe, 20) == 20 {
			return true
		}
	}
	return false
}

// holdsPrivateKey looks for the first line of a PEM or PGP block with base64 or the
// block's last line after it, so that a sentence may name the line.
func holdsPrivateKey(text string) bool {
	const begin, label, reach = "-----BEGIN ", "PRIVATE KEY", 256
	for _, rest, ok := strings.Cut(text, begin); ok; _, rest, ok = strings.Cut(rest, begin) {
		title, body, _ := strings.Cut(rest[:min(len(rest), reach)], "-----")
		if !strings.Contains(title, label) {
			continue
		}
		body, _, _ = strings.Cut(body, begin)
		body, _, ended := strings.Cut(body, "-----END ")
		if line := strings.Trim(body, "\r\n \\n="); ended && line != "" && span(line, alnum|base64Own, reach) == len(line) {
			return true
		}
		for i := 0; i < len(body); i += 1 + span(body[i:], alnum|base64Own, reach) {
			if span(body[i:], alnum|base64Own, shortestToken) == shortestToken {
				return true
			}
		}
	}
	return false
}
