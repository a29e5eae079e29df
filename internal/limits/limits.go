// Package limits names every bound on size, count and rate, with its reason.
// docs/limits.md shows the same table to users.
package limits

import "time"

// What one call may carry. Every peer checks these again, so they are part of
// the format: raising one needs a new format version.
const (
	// NameBytes bounds a namespace, a pattern and an agent's name, which are
	// repeated in every header or grant.
	NameBytes = 255
	// TermBytes bounds a subject, a predicate and an idempotency key. It
	// leaves room for a long URL.
	TermBytes = 4 << 10
	// ObjectBytes bounds one value. Live values are held in memory by every
	// peer that may read them; documents belong elsewhere.
	ObjectBytes = 1 << 20
	// ProvenanceBytes bounds a claim's source, reason, metadata and the like,
	// taken together.
	ProvenanceBytes = 64 << 10
	// MetadataDepth bounds the nesting of metadata, well inside what JSON
	// parsers accept.
	MetadataDepth = 64
	// BatchOps and BatchBytes bound one atomic batch, which a peer has to
	// hold in memory whole.
	BatchOps   = 10_000
	BatchBytes = 8 << 20
	// DeltaBytes is a full batch plus its links, seals and header.
	DeltaBytes = 12 << 20
	// Parents bounds the heads that one delta names. A writer that holds more
	// merges them with empty deltas first.
	Parents = 1024
	// Patterns bounds the rights given in one call, so that an agent's
	// credential fits in a handshake.
	Patterns = 256
	// KeysPerShare bounds the content keys in one envelope.
	KeysPerShare = 1024
	// Overruled bounds the losing claims that a resolution remembers, so that
	// they fit beside its provenance.
	Overruled = 2048
	// Rated bounds the claims that one piece of feedback rates, for the same reason.
	Rated = 1400
	// VectorValues bounds the numbers in a vector: twice the largest in common use.
	VectorValues = 8192
	// Refusals bounds the record of writes refused as stale. The oldest go first.
	Refusals = 1000
)

// What a file to import may hold. It can have any number of records.
const (
	// RecordBytes bounds one row or JSON value: the largest fact, with every
	// byte escaped.
	RecordBytes = 8 << 20
	// Columns bounds the columns of a table.
	Columns = 1024
	// SurveyRows is how many rows are looked at for a header and a delimiter.
	SurveyRows = 50
)

// How long the records of a governed namespace last. Every peer must agree.
const (
	// ReviewPeriod is the time from an approval to the record's review, where
	// neither the proposer nor the approver names a date.
	ReviewPeriod = 90 * 24 * time.Hour
	// HypothesisLife bounds how long a hypothesis stays open, so that guesses do
	// not pile up.
	HypothesisLife = 7 * 24 * time.Hour
)

// What the audit of reads holds back.
const (
	// PendingReads bounds the claims whose reading is not in the log yet. Past
	// it, a read in an audited namespace waits for the disk, and fails with it.
	PendingReads = 10_000
)

// What one read returns.
const (
	// PageItems and PageBytes bound one page of a list. A page holds at least
	// one item, and says where the next begins.
	PageItems = 1000
	PageBytes = 8 << 20
	// QueryBytes bounds the text of a search.
	QueryBytes = 4 << 10
)

// What a search may cost.
const (
	// QueryWords bounds the words of a query that count. The rarest are kept.
	QueryWords = 64
	// GraphSteps bounds the work of one query of the graph, whatever its cycles
	// and hubs. Looking at a fact is one step, and reading it nine more.
	GraphSteps = 1_000_000
	// GraphEdges bounds the facts that it returns, and GraphDepth those in a path.
	GraphEdges = 10_000
	GraphDepth = 1000
	// EmbedBytes is how much of a text is sent to be embedded, which is about
	// what small models read. Its words are all indexed.
	EmbedBytes = 2000
	// EmbedTexts bounds the texts in one request to an embeddings endpoint.
	EmbedTexts = 32
	// EmbedReplyBytes bounds its reply: that many of the longest vectors, as JSON.
	EmbedReplyBytes = EmbedTexts * VectorValues * 32
)

// What package memory keeps.
const (
	// TierItems bounds the capacity of the working and short-term tiers, which
	// each new memory there has to go through.
	TierItems = 1000
	// Associations bounds those of one memory, so that they fit in its provenance.
	Associations = 128
	// RecurringPatterns bounds the facts that consolidation keeps in a namespace,
	// and Sources the memories that each links to.
	RecurringPatterns = 100
	Sources           = 64
)

// What a peer accepts from the network.
const (
	// FrameBytes bounds one message from a member: the largest delta, and
	// room for what travels with it.
	FrameBytes = DeltaBytes + 4<<20
	// StrangerFrameBytes bounds a message from a peer that has not yet shown
	// that it is a member.
	StrangerFrameBytes = 256 << 10
	// GossipBytes is the largest payload that is gossiped. Gossipsub drops
	// messages over 1 MiB without a word; larger deltas are announced and
	// pulled.
	GossipBytes = 512 << 10
	// ReplyBytes is how many bytes of deltas one reply carries, unless the
	// first is larger. Each reply is one fsync and one step of progress.
	ReplyBytes = 1 << 20
	// WaitingBytes bounds the deltas from one agent's peers that wait for their
	// parents, and WaitingTotalBytes those from all. More are dropped, and
	// come back in order by reconciliation.
	WaitingBytes      = 16 << 20
	WaitingTotalBytes = 64 << 20
	// WasteBytes bounds what one agent may send at once that is refused, or that
	// can change no fact and no right, such as a reader's requests for keys. Past
	// it, the agent is not heard until WasteBytesPerSecond has paid the excess off.
	WasteBytes          = 4 << 20
	WasteBytesPerSecond = 16 << 10
	// WasteLeastBytes is the least that one such item counts for: checking its
	// signature costs more than reading it.
	WasteLeastBytes = 1 << 10
	// CommitQueueBytes bounds the gossip that waits for the disk before
	// the links that bring more are made to wait.
	CommitQueueBytes = 16 << 20
	// SummaryHeads bounds the heads in a summary. A peer with more is
	// reconciled with whenever its digest differs.
	SummaryHeads = 64
	// AskedIDs bounds the deltas that one neighbour may ask about at a time.
	AskedIDs = 1024
)

// What one pull of set reconciliation may cost.
const (
	// QueryRanges and QueryIDs bound the ranges that one query asks about and
	// the IDs that it lists, which keeps it under 256 KiB.
	QueryRanges = 1024
	QueryIDs    = 8192
	// RangeIDs bounds the IDs listed for one range. A longer list costs more
	// than fingerprints of the range's parts.
	RangeIDs = 64
	// ReplyRanges bounds the ranges that one reply leaves open. It has room to
	// return every range of a query and split some, and stays under 256 KiB.
	ReplyRanges = 2 * QueryRanges
	// OpenRanges bounds the ranges that a pull remembers. Those beyond it are
	// joined into one, and examined again when their turn comes.
	OpenRanges = 8 * ReplyRanges
	// PullRounds ends a pull whose answerer only pretends to advance. Full
	// replies would have carried far more than a log can hold by then.
	PullRounds = 1 << 16
)

// What the store on disk holds and keeps in memory.
const (
	// StoreLogBytes is the size past which a value log is finished and the
	// next begins, and also bounds one value. It is part of the format: a
	// finished log that is no longer than this has been cut short.
	StoreLogBytes = 32 << 20
	// StoreKeyBytes bounds a key. Keys are a dozen bytes; a low bound helps to
	// tell a record from noise after damage.
	StoreKeyBytes = 1 << 10
	// StoreCommitBytes bounds the values that share one fsync, which Badger
	// copies into one buffer.
	StoreCommitBytes = 16 << 20
	// StoreRunwayBytes is how many zeros are laid at a time for small commits to
	// write over. Laying them holds up one commit in 500 for a millisecond.
	StoreRunwayBytes = 256 << 10
	// StoreMemtableBytes bounds the part of the index that is not yet in a
	// table. It sets the heap of an idle store, and lets about 6,000 values
	// share one fsync.
	StoreMemtableBytes = 4 << 20
	// StoreLogsPerTable bounds the value logs that Badger replays after a crash.
	StoreLogsPerTable = 8
	// StoreFlushQueue is how many full memtables may wait to be written. It is
	// out of reach on purpose, since Badger spins when the queue is full; a
	// memtable is written far faster than synced writes can fill the next.
	StoreFlushQueue = 1024
	// StoreLooseTables is how many index tables may gather, one for each run
	// that wrote, before opening the store merges them.
	StoreLooseTables = 32
	// StoreCopyBytes is how much a salvage or a scrub writes with one fsync.
	// It is small, so that the fsyncs of other writers do not queue behind it.
	StoreCopyBytes = 1 << 20
	// PunchBytes and PunchDeltas bound the records that an erasure writes over
	// while writers wait.
	PunchBytes  = 1 << 20
	PunchDeltas = 1024
	// StoreScrubPasses is how often a scrub catches up with writers before it
	// stops them. Each pass copies what came during the last, so they shrink.
	StoreScrubPasses = 3
	// StoreSnapshotTries bounds how often a snapshot starts over because the
	// store's files were replaced just as it opened them.
	StoreSnapshotTries = 8
	// VerifyBytes is how much of a log is checked at a time, on all cores, and
	// how much a restore writes with one fsync.
	VerifyBytes = 1 << 20
	// VerifyProblems bounds the problems that a check names. One lost delta
	// can make a problem of every later one; the rest are counted.
	VerifyProblems = 20
	// BackupEntryBytes bounds one entry of a backup, which is held in memory
	// whole: the largest delta, or a keys file with some 100,000 agents.
	BackupEntryBytes = 32 << 20
	// StoreReadBytes is how much a scan or a query reads ahead.
	StoreReadBytes = 256 << 10
)

// What the mesh spends on neighbours.
const (
	// Links is the number of links at which a peer stops dialling members. It
	// still accepts links, which keeps a larger network connected.
	Links = 64
	// Connections bounds inbound connections. They may all come from one IP
	// address, as a fleet behind a NAT does.
	Connections = 512
	// PeerConnections and PeerStreams bound what one peer holds open. It needs
	// one of each, a stream for each circuit if either relays, and a few more
	// while dials cross or a stale link lingers.
	PeerConnections = 16
	PeerStreams     = 2 * RelayCircuits
	// RelayCircuits bounds the links that a relay carries for one member.
	RelayCircuits = Links
	// PeerRelays bounds the relays among a peer's addresses, which leaves room
	// for its direct ones.
	PeerRelays = 3
	// Strangers bounds the inbound links from unknown peers that have not yet
	// shown that they are members.
	Strangers = 64
	// LinkQueueBytes bounds the frames waiting for one member: four of the
	// largest, so that a sync can keep the link busy.
	LinkQueueBytes = 4 * FrameBytes
	// StrangerQueueBytes bounds the frames waiting for a stranger.
	StrangerQueueBytes = 4 * StrangerFrameBytes
	// GossipQueueBytes bounds the gossip waiting for one member, apart from
	// its frames: a burst of about 50,000 single writes.
	GossipQueueBytes = 32 << 20
	// GossipQueueMessages bounds each of gossipsub's own queues, which count
	// messages. It lets the same burst through.
	GossipQueueMessages = 1 << 16
	// GossipBacklogBytes is how much gossip may await its verdict before the
	// links that bring more are made to wait.
	GossipBacklogBytes = 8 << 20
	// GossipValidators is how many gossiped messages are judged at once, so
	// that one waiting for the disk does not hold up the rest.
	GossipValidators = 32
	// BookPeers bounds the address book, which is sent whole on every new link.
	BookPeers = 256
	// PeerAddrs bounds the addresses taken for one peer from one source, and
	// AddrBytes each of them: a long DNS name and a port.
	PeerAddrs = 12
	AddrBytes = 300
)

// What a scenario may ask of the simulator, which holds every peer in one process.
const (
	// ScenarioBytes bounds a scenario file: room for the most steps, in full.
	ScenarioBytes = 1 << 20
	// ScenarioPeers and ScenarioAgents bound the cast. Every peer holds every
	// grant, so memory grows with their product.
	ScenarioPeers  = 1000
	ScenarioAgents = 1000
	// ScenarioRealPeers bounds a run on real peers, each of which has an open
	// store and a socket to every other.
	ScenarioRealPeers = 32
	// ScenarioSteps bounds the steps. The model that checks them is slow on purpose.
	ScenarioSteps = 5000
	// ScenarioPeerSeconds bounds the time that a scenario lets pass, times its
	// peers: each ticks ten times a second, with or without anything to do.
	ScenarioPeerSeconds = 200_000
)

// What the HTTP API spends on a client.
const (
	// RequestBytes bounds a body: a full batch, and room for JSON's escapes.
	RequestBytes = 4 * BatchBytes
	// RequestItems bounds any list in a body. The longest is a batch.
	RequestItems = BatchOps
	// HeaderBytes bounds a request's URL and headers: a subject, a predicate
	// and a cursor that holds both, all escaped.
	HeaderBytes = 128 << 10
	// APIConnections bounds open connections. More wait to be accepted.
	APIConnections = 1024
	// APIWatches bounds the streams among them, so that other requests still
	// get in. More are refused.
	APIWatches = 768
	// Scrapes bounds the requests for metrics that are answered at once.
	Scrapes = 4
	// HeaderWait and RequestWait are how long a client may take to send its
	// headers and its whole request, and IdleWait to begin the next.
	HeaderWait  = 10 * time.Second
	RequestWait = time.Minute
	IdleWait    = 2 * time.Minute
	// A client that takes longer than ReplyPieceWait to read ReplyPieceBytes
	// is dropped. A watcher then resumes from its cursor.
	ReplyPieceBytes = 64 << 10
	ReplyPieceWait  = 30 * time.Second
	// ReplicaWait bounds how long one request waits for other peers.
	ReplicaWait = 10 * time.Minute
)

// What an MCP client is given and may ask for.
const (
	// ToolResultBytes is about how much of a graph or a list one result holds.
	// It has to fit in a model's context beside the task.
	ToolResultBytes = 64 << 10
	// GraphHits is the number of entities that a search fills up to with ranked
	// matches, when fewer hold the very text.
	GraphHits = 10
	// RelayedCalls bounds the calls that one `peerd mcp` has in flight. More wait.
	RelayedCalls = 16
)
