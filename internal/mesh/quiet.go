package mesh

import (
	"log/slog"
	"os"

	"github.com/libp2p/go-libp2p/gologshim"
)

// libp2p prints on stderr when a connection that is already broken fails to
// close, and quic-go when the kernel caps its buffers, as most do. Each has one
// switch, for the whole process. They are thrown here, before main, so that a
// program that wants either message can still ask for it.
func init() {
	if os.Getenv("GOLOG_LOG_LEVEL") == "" {
		gologshim.SetDefaultHandler(slog.DiscardHandler)
	}
	const noBufferWarning = "QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING"
	if os.Getenv(noBufferWarning) == "" {
		_ = os.Setenv(noBufferWarning, "true") // It fails only for a malformed name.
	}
}
