package httpapi

import (
	"context"
	"net"
	"sync"
)

// Pipe is a listener that only this process can reach.
type Pipe struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

// NewPipe returns a Pipe to give to Serve.
func NewPipe() *Pipe {
	closed := make(chan struct{})
	return &Pipe{make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

// Dial connects to the listener.
func (l *Pipe) Dial(context.Context) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Accept waits for a Dial.
func (l *Pipe) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close refuses further connections.
func (l *Pipe) Close() error {
	l.close()
	return nil
}

// Addr returns a name that resolves nowhere.
func (l *Pipe) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "peerd.invalid"} }
