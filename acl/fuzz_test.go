package acl_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/eventlog/delta"
)

// FuzzTicket reads its input as a ticket, and as the body of one whose checksum holds.
func FuzzTicket(f *testing.F) {
	f.Add(fixedTicketBody)
	f.Add([]byte(fixedTicket.Encode()))
	f.Add([]byte(" factmesh1\naa"))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, text := range []string{string(input), spellTicket(input)} {
			ticket, err := acl.ParseTicket(text)
			if errors.Is(err, acl.ErrTicket) {
				continue
			}
			if again, _ := acl.ParseTicket(ticket.Encode()); err != nil || !reflect.DeepEqual(again, ticket) {
				t.Errorf("%q was read as %+v, %v, and then as %+v", text, ticket, err, again)
			}
		}
	})
}

func grantTo(id *acl.Identity, name string, right acl.Right) delta.Op {
	return acl.Grant{Right: right, Pattern: "n/*", Key: id.Key(), Name: name}.Op()
}

// FuzzCredential shows three deltas to a peer that holds none.
func FuzzCredential(f *testing.F) {
	l, agent, outsider := newFixedLog(f), fixedIdentity(3), fixedIdentity(4)
	l.enact(l.admin, "", grantTo(agent, "agent", acl.Write))
	l.enact(agent, "", grantTo(outsider, "outsider", acl.Write))
	genesis, appointment, grant, beyondRight := l.deltas[0].Bytes(), l.deltas[1].Bytes(), l.deltas[2].Bytes(), l.deltas[3].Bytes()
	f.Add(genesis, appointment, grant)
	f.Add(genesis, grant, appointment)
	f.Add(genesis, appointment, beyondRight)
	f.Add(genesis, genesis, []byte{})
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		shown := acl.Credential{a, b, c}
		genuine := reflect.DeepEqual(shown, acl.Credential{genesis, appointment, grant})
		name, err := acl.NewPolicy().Recognize(l.network, agent.Key(), shown)
		if genuine && name != "agent" || !genuine && !errors.Is(err, acl.ErrStranger) {
			t.Errorf("the agent was taken for %q, %v", name, err)
		}
		if name, err := acl.NewPolicy().Recognize(l.network, outsider.Key(), shown); !errors.Is(err, acl.ErrStranger) {
			t.Errorf("an outsider was taken for %q, %v", name, err)
		}
	})
}

// FuzzPolicyOps has the admin or a writer sign one operation of any kind and
// content. The envelope is clear, so what it holds is fuzzed too.
func FuzzPolicyOps(f *testing.F) {
	writer, seeds := fixedIdentity(3), newFixedLog(f)
	request, _ := seeds.keyring.Request("n", delta.ID{1})
	for _, op := range append(seeds.newKeyOps(), request.Ops[0], seeds.deltas[0].Ops[0], seeds.deltas[1].Ops[0],
		grantTo(fixedIdentity(4), "other", acl.Read), delta.Op{Kind: delta.Revoke}, acl.BanOp(seeds.admin.Key()), acl.BanOp(writer.Key())) {
		f.Add(true, byte(op.Kind), op.Content)
		f.Add(false, byte(op.Kind), op.Content)
	}
	f.Fuzz(func(t *testing.T, byAdmin bool, kind byte, content []byte) {
		l, by := newFixedLog(t), writer
		if byAdmin {
			by = l.admin
		}
		l.enact(l.admin, "", grantTo(writer, "writer", acl.Write))
		before := l.policy.Agents()
		links := []delta.OpID{l.deltas[1+len(content)%2].OpID(0)} // the admin's grant or the writer's
		for _, key := range l.enact(by, "n", delta.Op{Kind: delta.Kind(kind), Links: links, Content: content}) {
			if err := crdt.CheckPath("namespace", key.Namespace()); err != nil {
				t.Errorf("a key was taken: %v", err)
			}
		}
		after := l.policy.Agents()
		if _, _, void := l.policy.Describe(l.deltas[3], 0); (void != nil || !byAdmin) && !reflect.DeepEqual(after, before) {
			t.Errorf("rights changed from %+v to %+v", before, after)
		}
		for _, a := range after {
			_, err := json.Marshal(a)
			if err = errors.Join(err, crdt.CheckLabel("name", a.Name)); err != nil || a.Permissions.Admin != (a.Key == l.admin.Key()) {
				t.Errorf("an agent is %+v: %v", a, err)
			}
		}
	})
}
