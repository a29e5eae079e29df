package acl_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
	"github.com/factmesh/factmesh/hlc"
)

// These tests spell out the bytes as docs/format.md gives them. If one fails,
// stored logs and other peers no longer agree with the code.

// unhex joins fields of hexadecimal digits and spaces.
func unhex(fields ...string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.Join(fields, ""), " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func hexOf(text string) string { return hex.EncodeToString([]byte(text)) }

func sameBytes(t *testing.T, what string, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("%s is\n%x, want\n%x", what, got, want)
	}
}

// fixedIdentity has a seed of 32 times b.
func fixedIdentity(b byte) *acl.Identity {
	id, _ := acl.NewIdentity(bytes.NewReader(bytes.Repeat([]byte{b}, 32)))
	return id
}

// fixedLog is a network with the same bytes on every run, as its admin sees it.
type fixedLog struct {
	t       testing.TB
	network delta.ID
	admin   *acl.Identity
	deltas  []*delta.Delta
	policy  *acl.Policy
	keyring *acl.Keyring
}

// clearEnvelope shows what an envelope holds.
type clearEnvelope struct{}

func (clearEnvelope) Seal(_ delta.Author, plaintext []byte) ([]byte, error) { return plaintext, nil }
func (clearEnvelope) Open(_ *acl.Identity, box []byte) ([]byte, error)      { return box, nil }

func newFixedLog(t testing.TB) *fixedLog {
	l := &fixedLog{t: t, admin: fixedIdentity(2), policy: acl.NewPolicy()}
	l.keyring = acl.NewKeyring(l.policy, clearEnvelope{})
	l.keyring.Host(l.admin)
	network, credential, err := acl.Found(fixedIdentity(1), l.admin.Key(), fixedIdentity(9).Key(), "admin", hlc.Timestamp{Wall: 1})
	if err != nil {
		t.Fatal(err)
	}
	l.network = network
	for _, raw := range credential {
		l.fold(delta.Verify(raw, network))
	}
	return l
}

func (l *fixedLog) fold(v delta.Verified, err error) (gained []*acl.ContentKey) {
	if err == nil {
		err = l.policy.Admit(v.Delta())
	}
	if err != nil {
		l.t.Fatal(err)
	}
	d, pos := v.Delta(), len(l.deltas)
	l.deltas = append(l.deltas, d)
	l.policy.Apply(d, pos, func() []int { return nil })
	return l.keyring.Apply(d, pos)
}

// enact adds a delta made under the first grant that its author was given.
func (l *fixedLog) enact(by *acl.Identity, ns string, ops ...delta.Op) []*acl.ContentKey {
	return l.fold(by.Sign(delta.Header{
		Network: l.network, Grant: l.policy.Grants(by.Key())[0].ID, Parents: []delta.ID{l.deltas[len(l.deltas)-1].ID}, Namespace: ns,
	}, ops))
}

var fixedSecret = bytes.Repeat([]byte{0x55}, 32)

func (l *fixedLog) newKeyOps() []delta.Op {
	ops, err := l.keyring.NewKey("n", bytes.NewReader(fixedSecret))
	if err != nil {
		l.t.Fatal(err)
	}
	return ops
}

func TestPolicyBytes(t *testing.T) {
	l := newFixedLog(t)
	admin, founder := "5820"+l.admin.Key().String(), "5820"+fixedIdentity(1).Key().String()
	sameBytes(t, "the genesis grant", l.deltas[0].Ops[0].Content, unhex("a3 01 67", hexOf("founder"), "03", founder, "04 67", hexOf("founder")))
	sameBytes(t, "the first seat", l.deltas[0].Ops[1].Content, unhex("a2 01 60 02 5820", fixedIdentity(9).Key().String()))
	sameBytes(t, "an appointment", l.deltas[1].Ops[0].Content, unhex("a4 01 65", hexOf("admin"), "02 612a 03", admin, "04 65", hexOf("admin")))
	sameBytes(t, "a ban", acl.BanOp(l.admin.Key()).Content, unhex("a1 01", admin))
	sameBytes(t, "a revocation", acl.RevokeOps([]delta.OpID{{}})[0].Content, nil)

	id := delta.ID(sha256.Sum256(append([]byte("factmesh key \x01n"), fixedSecret...)))
	ops := l.newKeyOps()
	sameBytes(t, "a share", ops[0].Content, unhex("a3 01", admin, "02 81 5820", id.String(), "03 5826", "81 82 616e 5820", hexOf(string(fixedSecret))))
	sameBytes(t, "a new key", ops[1].Content, unhex("a1 01 5820", id.String()))
	request, _ := l.keyring.Request("n", id)
	sameBytes(t, "a request", request.Ops[0].Content, unhex("a1 01 5820", id.String()))
}

func TestSealedBytes(t *testing.T) {
	l := newFixedLog(t)
	key, author, nonce := l.enact(l.admin, "n", l.newKeyOps()...)[0], l.admin.Key(), []byte("twelve bytes")
	block, _ := aes.NewCipher(fixedSecret)
	gcm, _ := cipher.NewGCM(block)
	sameBytes(t, "sealed content", key.Seal(nil, nonce, []byte("text"), &author), gcm.Seal(slices.Clone(nonce), nonce, []byte("text"), author[:]))
}

func TestAStoredEnvelopeStillOpens(t *testing.T) {
	box := unhex("b91e73b38ea31db6a0311bbfcb64242064898a4981283df3b7ff840f1dc22a7b", "a9476cd647d8191db1abca4a13fa7a13de6781a1")
	if got, err := (acl.HPKE{}).Open(fixedIdentity(2), box); string(got) != "keys" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTagBytes(t *testing.T) {
	id := fixedIdentity(2)
	half := func(text string) []byte {
		mac := hmac.New(sha256.New, id.Seed())
		mac.Write([]byte(text))
		return mac.Sum(nil)[:16]
	}
	const named = "factmesh tag \x01n\x03key"
	sameBytes(t, "a tag", id.Tag("n", "key", delta.Add, []byte("text")), append(half(named), half(named+"\x05text")...))
}

func TestProofBytes(t *testing.T) {
	id, network := fixedIdentity(2), delta.ID{1}
	statement := slices.Concat([]byte("factmesh link "), network[:], []byte("\x04from\x02to"))
	sameBytes(t, "a proof", id.Prove(network, "from", "to").Signature, ed25519.Sign(ed25519.NewKeyFromSeed(id.Seed()), statement))
}

var (
	fixedTicket     = acl.Ticket{Network: delta.ID{1}, Issuer: "i", Addrs: []string{"a"}, Name: "n", Secret: [16]byte{2}}
	fixedTicketBody = unhex("85 5820", delta.ID{1}.String(), "6169 81 6161 616e 50 02", strings.Repeat("00", 15))
)

// spellTicket gives any body a prefix and a checksum that pass.
func spellTicket(body []byte) string {
	summed := binary.BigEndian.AppendUint32(slices.Clone(body), crc32.ChecksumIEEE(body))
	return "factmesh1" + strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(summed))
}

func TestTicketBytes(t *testing.T) {
	if got, want := fixedTicket.Encode(), spellTicket(fixedTicketBody); got != want {
		t.Errorf("a ticket is\n%s, want\n%s", got, want)
	}
}

func TestAdminsBytes(t *testing.T) {
	l := newFixedLog(t)
	admin, at := l.admin.Key(), hlc.Timestamp{Wall: 7, Logical: 1}
	const order = "03 a2 01 07 02 01"
	content := func(op delta.Op, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		return op.Content
	}
	grant := acl.Grant{Right: acl.Read, Pattern: "n", Role: "r", Key: admin, Name: "a"}
	sameBytes(t, "a grant by role", grant.Op().Content, unhex("a5 01 64", hexOf("read"), "02 616e 03 5820", admin.String(), "04 6161 05 6172"))
	sameBytes(t, "a role", content(l.policy.RoleOp("r", []acl.Access{{Right: acl.Read, Pattern: "n"}}, at)),
		unhex("a3 01 6172 02 81 a2 01 64", hexOf("read"), "02 616e", order))
	sameBytes(t, "a role's deletion", content(l.policy.RoleOp("r", nil, at)), unhex("a3 01 6172 02 f6", order))
	sameBytes(t, "a trust", l.policy.TrustOp("n", admin, new(crdt.FullTrust), at).Content,
		unhex("a3 01 7840", hexOf(admin.String()), "02 1a 000f4240", order))

	rules := acl.Rules{Owner: new("admin"), AppendOnly: new(false), Retention: new(crdt.Duration(time.Second))}
	sameBytes(t, "rules", content(l.policy.RulesOp("n", "", rules, at)),
		unhex("a2 02 a3 02 7840", hexOf(admin.String()), "03 f4 04 1a 3b9aca00", order))
	rules = acl.Rules{Strategy: &crdt.Strategy{Name: crdt.ByConfidence, HalfLife: crdt.Duration(time.Second)}}
	sameBytes(t, "a predicate's rules", content(l.policy.RulesOp("n", "p", rules, at)),
		unhex("a3 01 6170 02 a1 01 a2 01 6a", hexOf("confidence"), "02 1a 3b9aca00", order))

	tag := bytes.Repeat([]byte{9}, delta.TagSize)
	d := &delta.Delta{Author: admin, Namespace: "n", ID: delta.ID{1}, Ops: []delta.Op{{}, {Tag: tag}, {}, {}}}
	var erasure acl.Erasure
	for _, i := range []int{0, 1, 3} {
		erasure.Add(d, i)
	}
	mark := sha256.Sum256(slices.Concat(admin[:], tag, []byte("n")))
	erase, takeBack := erasure.Op(), acl.TakeBackOps([]delta.ID{d.ID})[0]
	sameBytes(t, "an erasure", erase.Content, unhex("a2 01 82 02 01 02 81 50", hex.EncodeToString(mark[:16])))
	sameBytes(t, "a take-back", takeBack.Content, nil)
	if !slices.Equal(erase.Links, []delta.OpID{d.OpID(0), d.OpID(3)}) || !slices.Equal(takeBack.Links, []delta.OpID{d.OpID(0)}) {
		t.Errorf("the links are %v and %v", erase.Links, takeBack.Links)
	}
	for i, kind := range []delta.Kind{erase.Kind, takeBack.Kind, delta.SetRules, delta.SetTrust, delta.SetRole} {
		if int(kind) != 38+i {
			t.Errorf("%s is kind %d", kind, kind)
		}
	}
}

func TestANoticeIsTheChainToTheBan(t *testing.T) {
	l, agent := newFixedLog(t), fixedIdentity(3).Key()
	l.enact(l.admin, "", acl.Grant{Right: acl.Member, Key: agent, Name: "a"}.Op())
	l.enact(l.admin, "", acl.BanOp(agent))
	genesis, appointment, ban := l.deltas[0], l.deltas[1], l.deltas[3]
	if got := l.policy.NoticeChain(agent); !slices.Equal(got, []delta.ID{genesis.ID, appointment.ID, ban.ID}) {
		t.Errorf("got %v", got)
	}
	told, notice := acl.NewPolicy(), acl.Credential{genesis.Bytes(), appointment.Bytes(), ban.Bytes()}
	if told.Heed(l.network, agent, notice[:2]) == nil || told.Heed(l.network, agent, notice) != nil || !told.Noticed(agent) {
		t.Error("the whole notice, and only that, should be heeded")
	}
}
