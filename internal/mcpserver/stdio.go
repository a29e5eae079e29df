package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/factmesh/factmesh/internal/limits"
)

// lineBytes bounds a message, and leaves room for what the relay adds to it.
const lineBytes = limits.RequestBytes / 2

// stdio is a transport of one message a line. The SDK's ends the session at the
// first bad line, and drops the calls in progress when its input ends. This one
// answers both.
type stdio struct {
	in  io.Reader
	out io.Writer

	messages chan jsonrpc.Message
	// readErr is set before messages is closed.
	readErr error
	closed  chan struct{}
	close   func()

	mu sync.Mutex // guards out and owed
	// owed are the calls that await an answer.
	owed     map[jsonrpc.ID]bool
	answered chan struct{}
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) {
	s.messages, s.closed, s.answered = make(chan jsonrpc.Message), make(chan struct{}), make(chan struct{}, 1)
	s.close, s.owed = sync.OnceFunc(func() { close(s.closed) }), map[jsonrpc.ID]bool{}
	go func() {
		defer close(s.messages)
		for lines := bufio.NewReader(s.in); s.readErr == nil; {
			s.readErr = s.take(lines)
		}
		s.settle()
	}()
	return s, nil
}

var errLongLine = fmt.Errorf("the message is past the limit of %d MiB: send it in parts", lineBytes>>20)

// take passes on the next line, or refuses it.
func (s *stdio) take(lines *bufio.Reader) error {
	var line []byte
	end := bufio.ErrBufferFull
	for errors.Is(end, bufio.ErrBufferFull) {
		var part []byte
		if part, end = lines.ReadSlice('\n'); len(line) <= lineBytes {
			line = append(line, part...)
		}
	}
	if len(line) > lineBytes {
		return errors.Join(s.refuse(jsonrpc.CodeInvalidRequest, errLongLine), end)
	} else if len(bytes.TrimSpace(line)) == 0 {
		return end
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return errors.Join(s.refuse(jsonrpc.CodeParseError, err), end)
	}
	// A call that listens for changes is answered only when it is cancelled.
	if req, ok := message.(*jsonrpc.Request); ok && req.IsCall() && req.Method != "subscriptions/listen" {
		s.mu.Lock()
		s.owed[req.ID] = true
		s.mu.Unlock()
	}
	select {
	case s.messages <- message:
		return end
	case <-s.closed:
		return io.EOF
	}
}

func (s *stdio) refuse(code int64, why error) error {
	line, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": nil, "error": jsonrpc.Error{Code: code, Message: abridge(why.Error())}})
	if err != nil {
		return err
	}
	return s.send(line, jsonrpc.ID{})
}

// settle waits until nothing is owed.
func (s *stdio) settle() {
	for {
		s.mu.Lock()
		owed := len(s.owed)
		s.mu.Unlock()
		if owed == 0 {
			return
		}
		select {
		case <-s.answered:
		case <-s.closed:
			return
		}
	}
}

func (s *stdio) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-s.messages:
		if !ok {
			return nil, s.readErr
		}
		return message, nil
	case <-s.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	var answers jsonrpc.ID
	if res, ok := message.(*jsonrpc.Response); ok {
		answers = res.ID
	}
	return s.send(line, answers)
}

func (s *stdio) send(line []byte, answers jsonrpc.ID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.out.Write(append(line, '\n'))
	delete(s.owed, answers)
	select {
	case s.answered <- struct{}{}:
	default:
	}
	return err
}

func (s *stdio) Close() error {
	s.close()
	return nil
}

func (s *stdio) SessionID() string { return "" }
