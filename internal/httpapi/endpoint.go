package httpapi

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/factmesh/factmesh/internal/durable"
	"github.com/factmesh/factmesh/peer"
)

const (
	endpointFile = "api.json"
	proofPath    = "/proof"
	proofHeader  = "Factmesh-Proof"
	// proofWait is how long Dial gives whatever is at the address to answer.
	proofWait = 5 * time.Second
)

// Endpoint is api.json: how programs on this machine find a directory's server.
// A killed server leaves the file behind, and anything may then take its port.
type Endpoint struct {
	URL string `json:"url"`
	// Token acts as the directory's first agent.
	Token string `json:"token"`
	// Secret is new for each run. Only that run can prove that it knows it.
	Secret string `json:"secret"`
	// Fingerprint is the SHA-256 of the certificate, if the server has one. A
	// local client goes by it, since the certificate need not name the URL's host.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Endpoint returns what Dial needs to reach s: api.json without the token.
func (s *Server) Endpoint() Endpoint {
	return Endpoint{URL: s.url, Secret: s.secret, Fingerprint: s.fingerprint}
}

// Publish writes api.json in the directory of the server's peer.
func (s *Server) Publish(dir string) error {
	s.mu.Lock()
	s.dir = dir
	s.mu.Unlock()
	return s.republish()
}

func (s *Server) republish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		return nil
	}
	token, err := peer.LocalToken(s.dir, "")
	if err != nil {
		return err
	}
	data, err := json.Marshal(Endpoint{s.url, token, s.secret, s.fingerprint})
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.dir, endpointFile), append(data, '\n'))
}

func (s *Server) unpublish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.dir
	if s.dir = ""; dir == "" {
		return nil
	}
	return RemoveEndpoint(dir)
}

// RemoveEndpoint removes api.json, if there is one. The caller has dir open.
func RemoveEndpoint(dir string) error {
	if err := os.Remove(filepath.Join(dir, endpointFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// ReadEndpoint reads api.json, which may be stale.
func ReadEndpoint(dir string) (e Endpoint, err error) {
	data, err := os.ReadFile(filepath.Join(dir, endpointFile))
	if err == nil {
		err = json.Unmarshal(data, &e)
	}
	return e, err
}

func proof(secret, nonce string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(nonce))
	return hex.EncodeToString(mac.Sum(nil))
}

func (s *Server) prove(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(proofHeader, proof(s.secret, r.URL.Query().Get("nonce")))
	w.WriteHeader(http.StatusNoContent)
}

// ErrNotServing means that the server that wrote an Endpoint did not answer at
// its address. Nothing but a random number was sent.
var ErrNotServing = errors.New("the server named in api.json is not there")

// Dial returns a connection on which the server has proved that it wrote e, so
// that a token may be sent on it.
func (e Endpoint) Dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, proofWait)
	defer cancel()
	conn, err := e.connect(ctx)
	if err == nil {
		keep := context.AfterFunc(ctx, func() { conn.Close() })
		if err = e.challenge(conn); keep() && err == nil {
			return conn, nil
		}
		conn.Close()
	}
	return nil, fmt.Errorf("%w: %w", ErrNotServing, errors.Join(err, ctx.Err()))
}

func (e Endpoint) connect(ctx context.Context) (net.Conn, error) {
	scheme, addr, _ := strings.Cut(e.URL, "://")
	if scheme != "https" {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	pinned := &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(s tls.ConnectionState) error {
		if fingerprint(s.PeerCertificates[0].Raw) != e.Fingerprint {
			return errImpostor
		}
		return nil
	}}
	return (&tls.Dialer{Config: pinned}).DialContext(ctx, "tcp", addr)
}

var errImpostor = errors.New("another program has its port")

func fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

func (e Endpoint) challenge(conn net.Conn) error {
	nonce := rand.Text()
	req, err := http.NewRequest(http.MethodGet, e.URL+proofPath+"?nonce="+nonce, nil)
	if err != nil {
		return err
	}
	if err := req.Write(conn); err != nil {
		return err
	}
	res, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, 4<<10)), req)
	if err != nil {
		return err
	}
	if !hmac.Equal([]byte(res.Header.Get(proofHeader)), []byte(proof(e.Secret, nonce))) {
		return errImpostor
	}
	return nil
}
