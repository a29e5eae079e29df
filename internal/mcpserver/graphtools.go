package mcpserver

import (
	"context"
	"strings"

	"github.com/factmesh/factmesh/internal/limits"
	"github.com/factmesh/factmesh/internal/memgraph"
	"github.com/factmesh/factmesh/peer"
)

// graphTools have the names, arguments and results of the reference memory server's.
func graphTools() []tool {
	return []tool{
		define("create_entities", adds, "Add people, projects or other things to the shared knowledge graph. A name that is already there is "+
			"left as it is and missing from the result: use add_observations for it.", createEntities),
		define("create_relations", adds, "Link entities in the shared knowledge graph. Each link reads as a sentence: from, relationType, to. "+
			"Returns the links that were new.", createRelations),
		define("add_observations", adds, "Note more about entities that exist. If one does not, nothing is added. Returns the notes that were new.",
			addObservations),
		define("delete_entities", deletes, "Take entities out of the graph for every agent, with their observations, their facts and all "+
			"relations to or from them.", deleteEntities),
		define("delete_observations", deletes, "Take out observations that are wrong or out of date, each given by its exact text.", deleteObservations),
		define("delete_relations", deletes, "Take out links between entities. The entities stay.", deleteRelations),
		define("read_graph", reads, "Return every entity and relation, oldest first, in pages if there are many. To find something, "+
			"search_nodes is cheaper.", readGraph),
		define("search_nodes", reads, "Find entities, with the relations that touch them. First come those whose name, type or an observation "+
			"contains the query, in any case; if they are few, the best matches for its separate words follow.", searchNodes),
		define("open_nodes", reads, "Return the entities with exactly these names, and the relations that touch them.", openNodes),
	}
}

type entitiesIn struct {
	lenient
	Entities []memgraph.Entity `json:"entities"`
}

type entitiesOut struct {
	Entities []memgraph.Entity `json:"entities"`
}

func (out entitiesOut) text() ([]byte, error) { return encode(out.Entities) }

func createEntities(ctx context.Context, c call, in *entitiesIn) (entitiesOut, error) {
	return edit(ctx, c, func(e *memgraph.Edit) (entitiesOut, error) { return entitiesOut{e.CreateEntities(in.Entities)}, nil })
}

type relationsIn struct {
	lenient
	Relations []memgraph.Relation `json:"relations"`
}

type relationsOut struct {
	Relations []memgraph.Relation `json:"relations"`
}

func (out relationsOut) text() ([]byte, error) { return encode(out.Relations) }

func createRelations(ctx context.Context, c call, in *relationsIn) (relationsOut, error) {
	return edit(ctx, c, func(e *memgraph.Edit) (relationsOut, error) {
		return relationsOut{e.CreateRelations(in.Relations)}, nil
	})
}

type additionsIn struct {
	lenient
	Observations []struct {
		Name  string   `json:"entityName" jsonschema:"The entity's exact name."`
		Texts []string `json:"contents" jsonschema:"What to note, one short statement each."`
	} `json:"observations"`
}

type addition struct {
	Name  string   `json:"entityName"`
	Texts []string `json:"addedObservations"`
}

type additionsOut struct {
	Results []addition `json:"results"`
}

func (out additionsOut) text() ([]byte, error) { return encode(out.Results) }

func addObservations(ctx context.Context, c call, in *additionsIn) (additionsOut, error) {
	var lists []memgraph.Observations
	for _, list := range in.Observations {
		lists = append(lists, memgraph.Observations(list))
	}
	return edit(ctx, c, func(e *memgraph.Edit) (out additionsOut, _ error) {
		added, err := e.AddObservations(lists)
		for _, list := range added {
			out.Results = append(out.Results, addition(list))
		}
		return out, err
	})
}

type deleted struct {
	Success bool   `json:"success"`
	Message string `json:"message"`
}

func (out deleted) text() ([]byte, error) { return []byte(out.Message), nil }

func deletion(ctx context.Context, c call, what string, plan func(*memgraph.Edit)) (deleted, error) {
	return edit(ctx, c, func(e *memgraph.Edit) (deleted, error) {
		plan(e)
		return deleted{true, what + " deleted successfully"}, nil
	})
}

type entityNamesIn struct {
	lenient
	Names []string `json:"entityNames" jsonschema:"Their exact names."`
}

func deleteEntities(ctx context.Context, c call, in *entityNamesIn) (deleted, error) {
	return deletion(ctx, c, "Entities", func(e *memgraph.Edit) { e.DeleteEntities(in.Names) })
}

type deletionsIn struct {
	lenient
	Deletions []struct {
		Name  string   `json:"entityName" jsonschema:"The entity's exact name."`
		Texts []string `json:"observations" jsonschema:"The exact text of each one to take out."`
	} `json:"deletions"`
}

func deleteObservations(ctx context.Context, c call, in *deletionsIn) (deleted, error) {
	var lists []memgraph.Observations
	for _, list := range in.Deletions {
		lists = append(lists, memgraph.Observations(list))
	}
	return deletion(ctx, c, "Observations", func(e *memgraph.Edit) { e.DeleteObservations(lists) })
}

func deleteRelations(ctx context.Context, c call, in *relationsIn) (deleted, error) {
	return deletion(ctx, c, "Relations", func(e *memgraph.Edit) { e.DeleteRelations(in.Relations) })
}

type graphOut struct {
	memgraph.Graph
	cut
}

func look(ctx context.Context, c call, tool string, read func(*memgraph.Index) (memgraph.Page, error)) (graphOut, error) {
	page, err := withGraph(ctx, c, read)
	return graphOut{page.Graph, cutAt(page.Next, tool)}, err
}

type readIn struct {
	lenient
	paging
}

func readGraph(ctx context.Context, c call, in *readIn) (graphOut, error) {
	return look(ctx, c, "read_graph", func(x *memgraph.Index) (memgraph.Page, error) { return x.Read(in.Cursor) })
}

type namesIn struct {
	lenient
	Names []string `json:"names" jsonschema:"Their exact names. Unknown ones are skipped."`
	paging
}

func openNodes(ctx context.Context, c call, in *namesIn) (graphOut, error) {
	return look(ctx, c, "open_nodes", func(x *memgraph.Index) (memgraph.Page, error) { return x.Open(in.Names, in.Cursor) })
}

type queryIn struct {
	lenient
	Query string `json:"query" jsonschema:"A name, part of one, or a few words."`
	paging
}

func searchNodes(ctx context.Context, c call, in *queryIn) (graphOut, error) {
	return look(ctx, c, "search_nodes", func(x *memgraph.Index) (memgraph.Page, error) {
		return x.Search(in.Query, in.Cursor, func() ([]string, error) { return rankedSubjects(ctx, c, in.Query) })
	})
}

// rankedSubjects leaves out what scores under half of the best, which shares only
// the query's commonest words.
func rankedSubjects(ctx context.Context, c call, query string) (subjects []string, _ error) {
	if strings.TrimSpace(query) == "" || len(query) > limits.QueryBytes {
		return nil, nil // Such a query still has its substring matches.
	}
	// Several facts of one entity may be among the best.
	found, err := c.as.Search(ctx, peer.SearchQuery{Text: query, Namespace: c.namespace, Only: peer.Facts, Local: true, Limit: 4 * limits.GraphHits})
	for _, hit := range found.Facts {
		if hit.Score >= found.Facts[0].Score/2 {
			subjects = append(subjects, hit.Subject)
		}
	}
	return subjects, err
}
