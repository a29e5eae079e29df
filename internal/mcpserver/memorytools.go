package mcpserver

import (
	"cmp"
	"context"
	"fmt"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/memory"
)

func memoryTools() []tool {
	return []tool{
		define("remember", adds, "Keep a note for later conversations and for other agents: something that happened, a preference or a lesson. "+
			"Write it to make sense alone, with names rather than pronouns. Never store passwords or keys.", remember),
		define("recall", reads, "Find the notes that best answer a question, among your own and those that others have shared. "+
			"It covers what remember stored; search_nodes covers the graph.", recall),
	}
}

type noteIn struct {
	Content      string   `json:"content" jsonschema:"The note, in a sentence or a few."`
	Importance   *float64 `json:"importance,omitempty" jsonschema:"From 0 to 1; 0.5 if left out. Important notes rank higher."`
	Type         string   `json:"memory_type,omitempty" jsonschema:"Such as episodic for an event, semantic for knowledge, procedural for a method."`
	Associations []string `json:"associations,omitempty" jsonschema:"Keywords, and the ids of related notes."`
	Private      bool     `json:"private,omitempty" jsonschema:"True keeps it where only you and admins can read it."`
	scope
}

// remember uses only the tiers that are on disk: the process that would hold a
// working memory may be another client's, and end at any time.
func remember(ctx context.Context, c call, in *noteIn) (memory.Stored, error) {
	note := memory.Note{
		Content: in.Content, Importance: in.Importance, Type: in.Type, Associations: in.Associations,
		Namespace: c.in(in.Namespace), IdempotencyKey: c.key,
	}
	if in.Private {
		if note.Namespace = c.as.Home(); in.Namespace != "" {
			return memory.Stored{}, crdt.Invalid("private", "does not go with a namespace: leave one of them out")
		}
	}
	return c.bank.Store(ctx, c.as, note)
}

type recallIn struct {
	Query     string   `json:"query" jsonschema:"A question, or a few words."`
	TopK      int      `json:"top_k,omitempty" jsonschema:"How many to return; 10 if left out."`
	Types     []string `json:"memory_types,omitempty" jsonschema:"Only notes of these types."`
	Namespace string   `json:"namespace,omitempty" jsonschema:"Leave it out for all that you may read."`
}

type recallOut struct {
	memory.Recollection
	cut
}

func recall(ctx context.Context, c call, in *recallIn) (recallOut, error) {
	found, err := c.bank.Retrieve(ctx, c.as, memory.Query{Text: in.Query, TopK: in.TopK, Types: in.Types, Namespace: in.Namespace})
	out, room := recallOut{Recollection: found}, limits.ToolResultBytes
	for i, m := range found.Memories {
		text, bad := encode(m)
		if err, room = cmp.Or(err, bad), room-len(text); room < 0 && i > 0 {
			out.Memories = found.Memories[:i]
			out.Notice = fmt.Sprintf("Only the best %d of %d fit. For others, ask a narrower question.", i, len(found.Memories))
			break
		}
	}
	return out, err
}
