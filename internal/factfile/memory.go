package factfile

import (
	"bufio"
	"encoding/json"
	"fmt"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/memgraph"
)

// The memory file of the reference MCP server is JSON Lines of entities and
// relations, told apart by their "type".
type (
	entityLine struct {
		Kind string `json:"type"`
		memgraph.Entity
	}
	relationLine struct {
		Kind string `json:"type"`
		memgraph.Relation
	}
)

// memoryFacts returns the facts of an object whose members are all in others, or
// nothing if it is not a line of a memory file.
func (r *jsonReader) memoryFacts(others map[string]json.RawMessage) (facts []memgraph.Fact, err error) {
	take := func(name string, v any) {
		if raw := others[name]; err == nil && (raw != nil || name != "observations") && json.Unmarshal(raw, v) != nil {
			err = fmt.Errorf("%s is missing, or is not what a memory file has there", name)
		}
	}
	switch string(others["type"]) {
	case `"relation"`:
		var rel memgraph.Relation
		take("from", &rel.From)
		take("to", &rel.To)
		take("relationType", &rel.Type)
		return []memgraph.Fact{rel.Fact()}, err
	case `"entity"`:
		var e memgraph.Entity
		take("name", &e.Name)
		take("entityType", &e.Type)
		take("observations", &e.Observations)
		if first, repeated := r.types[e.Name]; repeated {
			return memgraph.Graph{Entities: []memgraph.Entity{{Name: e.Name, Type: first}, e}}.Facts()[1:], err
		}
		r.types[e.Name] = e.Type
		return e.Facts(), err
	}
	return nil, nil
}

// memoryWriter gathers a namespace, since a line holds all of an entity's facts.
type memoryWriter struct {
	out  *bufio.Writer
	rows []crdt.Row
}

func (m *memoryWriter) Write(c *crdt.Claim) error {
	if len(m.rows) > 0 && m.rows[0].Namespace != c.Namespace {
		return fmt.Errorf("a memory file holds one namespace, and both %q and %q have facts: name one", m.rows[0].Namespace, c.Namespace)
	}
	m.rows = append(m.rows, crdt.Row{Claim: *c})
	return nil
}

func (m *memoryWriter) Close() error {
	graph, lines := memgraph.FromRows(m.rows), json.NewEncoder(m.out)
	lines.SetEscapeHTML(false)
	for _, e := range graph.Entities {
		_ = lines.Encode(entityLine{"entity", e}) // Flush has any error.
	}
	for _, r := range graph.Relations {
		_ = lines.Encode(relationLine{"relation", r})
	}
	return m.out.Flush()
}
