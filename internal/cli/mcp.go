package cli

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/factmesh/factmesh/acl"
	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/internal/mcpserver"
	"github.com/factmesh/factmesh/peer"
)

// holderPoll is how often an idle `peerd mcp` checks that some process has its
// directory open, and so syncs it.
const holderPoll = time.Second

func mcpCommand(a *app) *cobra.Command {
	var namespace, ticket string
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the Model Context Protocol on stdin and stdout",
		Long: `Serve the Model Context Protocol on stdin and stdout, for a client to start.

An agent that --as names for the first time is created, and may write in the namespace
and below it. In an empty directory it founds a network, unless told to join one.
Any number can run on one directory. With no daemon, one of them syncs in its place.`,
		Example: `  peerd mcp --as claude
  peerd mcp --as cursor --namespace projects/alpha
  peerd mcp --join factmesh1...`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			ns, err := crdt.Namespace(namespace)
			if err = errors.Join(err, checkListen(a.listen)); err != nil {
				return err
			}
			a.lingers = true
			if cmd.Flags().Changed("join") { // An empty ticket must not found a network.
				err = a.joinOnce(ctx, ticket)
			}
			if err == nil {
				err = a.enrol(ctx, ns)
			}
			if err == nil {
				err = a.relay(ctx, ns)
			}
			return unlessStopped(ctx, err)
		},
	}
	flags := cmd.Flags()
	a.tierFlags(flags)
	flags.StringVar(&namespace, "namespace", mcpserver.DefaultNamespace, "`namespace` of the graph, and of facts that name none")
	flags.StringVar(&ticket, "join", "", "join with this `ticket`, and act as its agent; safe to repeat on later starts")
	flags.StringArrayVar(&a.listen, "listen", nil, "`multiaddr` to listen on for peers while no daemon runs; repeats (default: as last time, or loopback)")
	return cmd
}

// joinOnce hosts the agent of a ticket, unless the directory does already.
func (a *app) joinOnce(ctx context.Context, ticket string) error {
	t, err := acl.ParseTicket(ticket)
	if err != nil {
		return err
	}
	if a.as != "" && crdt.Normalize(a.as) != t.Name {
		return fmt.Errorf("the ticket is for %q, and --as names %q: leave --as out", t.Name, a.as)
	}
	a.as = ""
	err = a.whileBusy(ctx, func() error {
		if _, err := peer.LocalToken(a.dir, ""); err == nil {
			_, err = a.fetch(ctx, post("/api/invites/redeem", httpapi.RedeemRequest{Ticket: ticket}))
			return err
		}
		p, err := peer.Open(ctx, a.dir, peer.Join(ticket), peer.ListenAsBefore(), peer.Listen(a.listen...))
		if err == nil {
			a.link, err = a.host(p)
		}
		return err
	})
	a.as = t.Name
	return err
}

// enrol reaches the directory, and creates the agent if it has never had a right.
// So a start that was killed halfway is finished, and no revocation is undone.
func (a *app) enrol(ctx context.Context, namespace string) error {
	name := a.as
	if name != "" {
		if _, err := acl.AgentName(name); err != nil {
			return err
		}
		if _, err := peer.LocalToken(a.dir, name); err == nil {
			page, _, err := call[httpapi.AgentPage](ctx, a, get("/api/agents", "limit", "1"))
			if err != nil || len(page.Agents) > 0 {
				return err
			}
		}
	}
	a.as, a.mayFound = "", true
	defer func() { a.as, a.mayFound = name, false }()
	if crdt.Normalize(name) == defaultFounder {
		a.founder = "founder" // The name that was asked for must not become an admin's.
	}
	if _, err := a.fetch(ctx, get("/api/agents", "limit", "1")); err != nil || name == "" {
		return err
	}
	rights := acl.Permissions{Write: []string{namespace + "/*"}}
	_, err := a.fetch(ctx, post("/api/agents", httpapi.AgentRequest{Name: name, Permissions: rights}))
	if problem, ok := errors.AsType[*httpapi.Problem](err); ok && problem.Code == httpapi.CodeDenied {
		return fmt.Errorf("%q is not hosted here, and this peer has no admin to create it: on one that has, run `peerd invite %s --write '%s/*'`, "+
			"and give the ticket to `peerd mcp --join`", name, name, namespace)
	}
	return err
}

// holder is the mcpserver.Holder of a command.
type holder struct {
	app       *app
	namespace string
	// token is the agent's local one. Revoking that makes another, which is then read.
	token atomic.Pointer[string]
	// background must end before the command lets go of the directory, or it
	// would take it again.
	background sync.WaitGroup
}

func (a *app) relay(ctx context.Context, namespace string) error {
	h := &holder{app: a, namespace: namespace}
	defer h.background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h.background.Go(func() { h.standBy(ctx) })
	return mcpserver.Relay(ctx, h, a.Stdin, a.Stdout)
}

// standBy takes the directory over when its holder goes. A failure is left for
// the next call to report.
func (h *holder) standBy(ctx context.Context) {
	for tick := time.Tick(holderPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if l, err := h.app.connect(ctx); err == nil && l.gone(ctx) && ctx.Err() == nil && h.app.drop(l) == nil {
			_, _ = h.app.connect(ctx)
		}
	}
}

func (h *holder) Post(ctx context.Context, message []byte) ([]byte, error) {
	r := post(mcpserver.Path, jsontext.Value(message))
	r.query, r.keyed = url.Values{"namespace": {h.namespace}}, true
	if token := h.token.Load(); token != nil {
		r.token = *token
		reply, err := h.app.fetch(ctx, r)
		if problem, ok := errors.AsType[*httpapi.Problem](err); !ok || problem.Status != http.StatusUnauthorized {
			return reply, err
		}
	}
	token, err := peer.LocalToken(h.app.dir, h.app.as)
	if err != nil {
		return nil, err
	}
	h.token.Store(&token)
	r.token = token
	return h.app.fetch(ctx, r)
}

func (h *holder) Watch(ctx context.Context, changed func()) error {
	watch := get("/api/watch", "namespace", h.namespace)
	stream, err := h.app.send(ctx, watch)
	if err != nil {
		return err
	}
	h.background.Go(func() {
		for err == nil {
			tellChanges(stream, changed)
			if stream, err = h.app.send(ctx, watch); err == nil {
				changed() // There may have been some between the two streams.
			}
		}
		if ctx.Err() == nil {
			h.app.warn("the client is no longer told of changes: %v", err)
		}
	})
	return nil
}

// tellChanges calls changed once for the changes that arrive together.
func tellChanges(stream io.ReadCloser, changed func()) {
	defer stream.Close()
	for lines, untold := bufio.NewReader(stream), false; ; {
		event, whole := readEvent(lines)
		if !whole {
			return
		}
		if untold = untold || string(event["event"]) == httpapi.EventChange; untold && lines.Buffered() == 0 {
			untold = false
			changed()
		}
	}
}
