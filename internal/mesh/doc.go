// Package mesh moves opaque bytes between peers over libp2p. It owns the host,
// one framed stream to each neighbour (a link), gossipsub, the address book
// and redialling. Who is a member is the [Handler]'s decision, and frames may
// be lost whenever a link ends or a queue fills.
//
// A link starts as a stranger's: small frames, no gossip, no addresses, and a
// few seconds to live. [Mesh.Admit] lifts all of that until the link ends.
//
// Two members that cannot dial each other link through a third that relays, and
// move to a direct connection once a hole is punched or a later dial succeeds.
//
// Gossipsub's messages travel inside admitted links, not on streams of their
// own, so a stranger has no gossipsub to talk to. The cost is that gossip
// waits behind the frames queued before it, and behind a blocked Receive.
package mesh
