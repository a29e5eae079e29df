package httpapi

import "github.com/factmesh/factmesh/internal/mcpserver"

func (a *api) mcpRoutes() { a.mux.Handle(mcpserver.Path, mcpserver.Handler(a.bank, actor)) }
