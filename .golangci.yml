version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nilerr, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go|^examples/|^bench/)
        linters: [depguard, forbidigo]
      - path-except: ^(hlc|lww|orset|crdt|acl|eventlog|internal/(memgraph|replica|protocol|quorum|reconcile|search))/
        linters: [forbidigo]
  settings:
    misspell:
      ignore-rules: [cancelled]
    # The pure packages take time and randomness as arguments, so that the
    # simulator can run them.
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$
        - pattern: ^(fmt\.Print.*|rand\..*|os\..*)$
    # Imports point down the table in docs/architecture.md. Each rule lists what
    # one layer may import from this module.
    depguard:
      rules:
        primitives:
          list-mode: lax
          files: ["**/hlc/*.go", "**/lww/*.go", "**/orset/*.go", "**/internal/limits/*.go", "**/internal/wire/*.go", "**/internal/parallel/*.go", "**/internal/durable/*.go", "**/internal/reconcile/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/wire
        delta:
          list-mode: lax
          files: ["**/eventlog/delta/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/parallel
            - github.com/factmesh/factmesh/internal/wire
        crdt:
          list-mode: lax
          files: ["**/crdt/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/eventlog/delta
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/lww
            - github.com/factmesh/factmesh/orset
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/parallel
            - github.com/factmesh/factmesh/internal/wire
        acl:
          list-mode: lax
          files: ["**/acl/*.go", "**/internal/memgraph/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/crdt
            - github.com/factmesh/factmesh/eventlog/delta
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/lww
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/parallel
            - github.com/factmesh/factmesh/internal/wire
        eventlog:
          list-mode: lax
          files: ["**/eventlog/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/eventlog/delta
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/wire
        replica:
          list-mode: lax
          files: ["**/internal/replica/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/acl
            - github.com/factmesh/factmesh/crdt
            - github.com/factmesh/factmesh/eventlog
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/parallel
            - github.com/factmesh/factmesh/internal/wire
        protocol:
          list-mode: lax
          files: ["**/internal/protocol/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/internal/reconcile
            - github.com/factmesh/factmesh/internal/replica
            - github.com/factmesh/factmesh/acl
            - github.com/factmesh/factmesh/eventlog
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/parallel
            - github.com/factmesh/factmesh/internal/wire
        quorum:
          list-mode: lax
          files: ["**/internal/quorum/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/internal/protocol
            - github.com/factmesh/factmesh/internal/replica
            - github.com/factmesh/factmesh/acl
            - github.com/factmesh/factmesh/crdt
            - github.com/factmesh/factmesh/eventlog/delta
            - github.com/factmesh/factmesh/hlc
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/wire
        io:
          list-mode: lax
          files: ["**/internal/mesh/*.go", "**/internal/diskstore/*.go", "**/internal/archive/*.go", "**/embeddings/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/crdt
            - github.com/factmesh/factmesh/internal/durable
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/wire
        search:
          list-mode: lax
          files: ["**/internal/search/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/acl
            - github.com/factmesh/factmesh/crdt
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/parallel
        memory:
          list-mode: lax
          files: ["**/memory/*.go"]
          deny: [{pkg: github.com/factmesh/factmesh, desc: imports point down the layers}]
          allow:
            - github.com/factmesh/factmesh/peer
            - github.com/factmesh/factmesh/acl
            - github.com/factmesh/factmesh/crdt
            - github.com/factmesh/factmesh/eventlog/delta
            - github.com/factmesh/factmesh/internal/limits
            - github.com/factmesh/factmesh/internal/search
        peer:
          list-mode: lax
          files: ["**/peer/*.go"]
          deny:
            - {pkg: github.com/factmesh/factmesh/cmd, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/cli, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/httpapi, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/mcpserver, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/simulations, desc: imports point down the layers}
        simulations:
          list-mode: lax
          files: ["**/simulations/*.go", "**/simulations/**/*.go"]
          deny:
            - {pkg: github.com/factmesh/factmesh/cmd, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/cli, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/httpapi, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/mcpserver, desc: imports point down the layers}
        httpapi:
          list-mode: lax
          files: ["**/internal/httpapi/*.go", "**/internal/mcpserver/*.go"]
          deny:
            - {pkg: github.com/factmesh/factmesh/cmd, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/cli, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/simulations, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/replica, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/protocol, desc: imports point down the layers}
            - {pkg: github.com/factmesh/factmesh/internal/mesh, desc: imports point down the layers}

formatters:
  enable: [gofmt]
