package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/factmesh/factmesh/internal/httpapi"
	"github.com/factmesh/factmesh/peer"
)

func TestRunRefusesClearly(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	taken := must(net.Listen("tcp", defaultAPI))
	defer taken.Close()
	s.fails("choose another with --api", "run", "--api", taken.Addr().String())
	s.fails("HOST:PORT", "run", "--api", "7070")
	s.fails("--api-insecure", "run", "--api", ":0")
	s.fails("/ip4/", "run", "--listen", "127.0.0.1:4001")
	s.fails("cannot listen", "run", "--listen", "/ip4/"+strings.Replace(taken.Addr().String(), ":", "/tcp/", 1))
	s.fails("both --api-cert and --api-key", "run", "--api-cert", "cert.pem")
	s.fails("PEM files", "run", "--api-cert", os.DevNull, "--api-key", os.DevNull)
	s.fails("/quic-v1", "run", "--listen", "/ip4/127.0.0.1/udp/4001")
	s.fails("announce the host and port", "run", "--announce", "/ip4/0.0.0.0/tcp/4001")
	s.fails("choose another with --metrics", "run", "--metrics", taken.Addr().String())
	s.fails("text or json", "run", "--log-format", "xml")
	s.fails("there is no peer", "status")

	daemon := s.daemon("--name", "research")
	holds(t, s.ok("status"), "research", "http://127.0.0.1:", "/ip4/127.0.0.1/tcp/")
	s.fails("a daemon is already running", "run")
	daemon.stop()

	path := filepath.Join(s.dir, "keys.json")
	newer := strings.Replace(string(must(os.ReadFile(path))), `"format":1`, `"format":999`, 1)
	if err := os.WriteFile(path, []byte(newer), 0o600); err != nil {
		t.Fatal(err)
	}
	s.fails("upgrade", "run")
	s.fails("upgrade", "put", "facts", "s", "p", "o")
}

func TestCommandsReachADaemonOverTLS(t *testing.T) {
	t.Parallel()
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"memory.example"}}
	pair := filepath.Join(t.TempDir(), "pair.pem")
	if err := os.WriteFile(pair, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, key))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})...), 0o600); err != nil {
		t.Fatal(err)
	}
	s := newShell(t)
	s.daemon("--api-cert", pair, "--api-key", pair)
	s.ok("put", "facts", "s", "p", "1")
	s.wantObjects("1")
	holds(t, s.ok("status"), "https://127.0.0.1:")

	other := must(httpapi.ReadEndpoint(s.dir))
	other.Fingerprint = strings.Repeat("0", 64)
	if _, err := other.Dial(t.Context()); !errors.Is(err, httpapi.ErrNotServing) {
		t.Errorf("dialling with another certificate's fingerprint: %v", err)
	}
}

func TestInviteAndJoin(t *testing.T) {
	t.Parallel()
	a, b := newShell(t), newShell(t)
	a.ok("put", "facts", "s", "p", "1")
	a.fails(reachableFlag, "invite", "writer")
	a.daemon().stop()

	ticket, warnings, _ := a.run("invite", "writer", "--read", "*", "--write", "facts/*", "--write", "notes")
	holds(t, warnings, "no daemon is running", "only loopback", reachableFlag)
	if !regexp.MustCompile(`^factmesh1\w+\n$`).MatchString(ticket) {
		t.Fatalf("stdout = %q, want a ticket alone", ticket)
	}
	a.daemon()
	b.daemon("--join", ticket)
	b.wantObjects("1")
	newShell(t).fails("already been used", "run", "--join", ticket)

	b.ok("agent", "join", a.ok("invite", "second", "--append", "facts"))
	b.ok("add", "facts", "t", "p", "2", "--as", "second", "--replicas", "1")
	a.wantObjects("1 2")
	holds(t, a.ok("agent", "list"), "here       admin", "elsewhere  read *, write facts/*, write notes")
	holds(t, a.ok("status"), "connected  writer")
	holds(t, b.ok("agent", "token", "second"), "fm_")
	b.fails("of 2 other peers", "put", "facts", "s", "p", "3", "--replicas", "2", "--timeout", "1ms")
}

func TestTokenCommands(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *shell) {
		s.ok("agent", "add", "support", "--write", "customers/*")
		token := s.ok("agent", "token", "support", "--read", "customers/acme", "--expires", "1h")
		parts := regexp.MustCompile(`^fm_(\w+)_\w+\n$`).FindStringSubmatch(token)
		if parts == nil {
			t.Fatalf("stdout = %q, want a token alone", token)
		}
		holds(t, s.ok("token", "list"), parts[1], "read customers/acme")
		s.ok("token", "revoke", parts[1])
		s.fails("peerd token list", "token", "revoke", parts[1])
		s.fails("permission denied", "agent", "token", "admin", "--as", "support")
	})
}

func TestDemo(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	_, healed, _ := strings.Cut(s.ok("demo"), "heals")
	holds(t, healed, "research  reads  $150,000", "writer    reads  $150,000", "reviewer  reads  $150,000", "confidence is higher", "permission denied")
	holds(t, printed[peer.FactPage](s, "demo").Facts[0].Rivals[0].Object, "$100,000")
	s.wantNoDirectory()
}
