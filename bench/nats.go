package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const loopback = "127.0.0.1"

// natsKV is a JetStream key-value bucket with a replica on every server.
type natsKV struct{}

func (natsKV) String() string {
	return "NATS KV: file storage, a replica on each server, SyncAlways, no TLS; writers connect to the leader, in process"
}

func (natsKV) start(ctx context.Context, dir string, s shape) (cluster, error) {
	c := &natsCluster{}
	if err := c.populate(ctx, dir, s.peers); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// natsCluster has the bucket's leader as peer 0.
type natsCluster struct{ peers []*natsPeer }

type natsPeer struct {
	server *server.Server
	conn   *nats.Conn
	stream jetstream.JetStream
	bucket jetstream.KeyValue
}

func (c *natsCluster) populate(ctx context.Context, dir string, n int) error {
	ports, err := freePorts(n)
	if err != nil {
		return err
	}
	var routes []*url.URL
	for _, port := range ports {
		routes = append(routes, &url.URL{Scheme: "nats", Host: fmt.Sprint(loopback, ":", port)})
	}
	for i, port := range ports {
		name := fmt.Sprint("server-", i)
		s, err := server.NewServer(&server.Options{
			ServerName: name, Host: loopback, Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
			JetStream: true, StoreDir: filepath.Join(dir, name), SyncAlways: true,
			Cluster: server.ClusterOpts{Name: namespace, Host: loopback, Port: port}, Routes: routes,
		})
		if err != nil {
			return err
		}
		s.Start()
		c.peers = append(c.peers, &natsPeer{server: s})
	}
	if err := c.lead(ctx, func(s *server.Server) bool { return s.JetStreamIsLeader() && len(s.JetStreamClusterPeers()) == n }); err != nil {
		return err
	}
	for _, p := range c.peers {
		if p.conn, err = nats.Connect(p.server.ClientURL(), nats.InProcessServer(p.server), nats.NoReconnect()); err != nil {
			return err
		}
		if p.stream, err = jetstream.New(p.conn); err != nil {
			return err
		}
		// Creating a bucket that exists opens it.
		if p.bucket, err = p.stream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: namespace, Replicas: n}); err != nil {
			return err
		}
	}
	return c.lead(ctx, func(s *server.Server) bool {
		return s.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, "KV_"+namespace)
	})
}

// lead waits for a server that leads, and makes it peer 0.
func (c *natsCluster) lead(ctx context.Context, leads func(*server.Server) bool) error {
	return poll(ctx, func() (bool, error) {
		i := slices.IndexFunc(c.peers, func(p *natsPeer) bool { return leads(p.server) })
		if i >= 0 {
			c.peers[0], c.peers[i] = c.peers[i], c.peers[0]
		}
		return i >= 0, nil
	})
}

// freePorts is needed because servers must know their routes before they start.
func freePorts(n int) (ports []int, _ error) {
	for range n {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (c *natsCluster) write(ctx context.Context, p, _ int, facts []fact) error {
	for _, f := range facts {
		if _, err := c.peers[p].bucket.Put(ctx, f.key, f.bytes); err != nil {
			return err
		}
	}
	return nil
}

// has asks through one server, though NATS may let any replica answer.
func (c *natsCluster) has(ctx context.Context, p int, f fact) (bool, error) {
	entry, err := c.peers[p].bucket.Get(ctx, f.key)
	return err == nil && bytes.Equal(entry.Value(), f.bytes), err
}

// holds counts what is in the server's own store.
func (c *natsCluster) holds(_ context.Context, p, n int) (bool, error) {
	info, err := c.peers[p].server.Jsz(nil)
	return err == nil && info.Messages >= uint64(n), err
}

func (c *natsCluster) close() error {
	for _, p := range c.peers {
		p.conn.Close()
		p.server.Shutdown()
		p.server.WaitForShutdown()
	}
	return nil
}
