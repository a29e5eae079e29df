package embeddings

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/factmesh/factmesh/crdt"
	"github.com/factmesh/factmesh/internal/bubble"
)

func serve(t *testing.T, path string, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(server.URL+path, "mini", "key")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEmbedKeepsTheOrderAcrossRequests(t *testing.T) {
	var texts []string
	for i := range 70 {
		texts = append(texts, fmt.Sprint(i))
	}
	for _, path := range []string{"", "/", "/v1", "/v1/embeddings/"} {
		c := serve(t, path, func(w http.ResponseWriter, r *http.Request) {
			var in struct {
				Model string
				Input []string
			}
			if err := json.NewDecoder(r.Body).Decode(&in); err != nil || in.Model != "mini" || r.URL.Path != "/v1/embeddings" || r.Header.Get("Authorization") != "Bearer key" {
				t.Errorf("%v: %+v (%v)", r.URL, in, err)
			}
			var backward []string
			for i, v := range slices.Backward(in.Input) {
				backward = append(backward, fmt.Sprintf(`{"index":%d,"embedding":[%s]}`, i, v))
			}
			fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(backward, ","))
		})
		vectors, err := c.Embed(t.Context(), texts)
		if err != nil || len(vectors) != len(texts) {
			t.Fatal(len(vectors), err)
		}
		for i, v := range vectors {
			if v.Model != "mini" || v.Values[0] != float32(i) {
				t.Fatalf("vector %d is %v", i, v)
			}
		}
	}
}

func TestBadRepliesAreErrors(t *testing.T) {
	for reply, want := range map[string]string{
		`<html>`:                             "not a list",
		`{"data":[{"embedding":[1]}]}`:       "1 embeddings for 2",
		`{"data":[{"index":0},{"index":0}]}`: "twice",
		`{"data":[{"index":0},{"index":2}]}`: "out of range",
	} {
		c := serve(t, "", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
		if _, err := c.Embed(t.Context(), []string{"a", "b"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", reply, err)
		}
	}
	c := serve(t, "", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
	})
	if _, err := c.Embed(t.Context(), []string{"a"}); err == nil || !strings.Contains(err.Error(), "307") {
		t.Errorf("a redirect: %v", err)
	}
	for _, url := range []string{"", "localhost:11434", "ftp://localhost"} {
		if _, err := New(url, "mini", ""); !errors.Is(err, crdt.ErrInvalid) {
			t.Errorf("%q: %v", url, err)
		}
	}
}

// silence is a transport whose requests all time out.
type silence struct{ asked int }

func (s *silence) RoundTrip(*http.Request) (*http.Response, error) {
	s.asked++
	return nil, os.ErrDeadlineExceeded
}

func TestAnEndpointThatTimedOutIsLeftAlone(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		c, _ := New("http://127.0.0.1", "mini", "")
		var s silence
		c.http.Transport = &s
		for i, want := range []int{1, 1, 2} {
			if _, err := c.Embed(t.Context(), []string{"a"}); err == nil || s.asked != want {
				t.Fatalf("call %d: asked %d times, %v", i, s.asked, err)
			}
			time.Sleep(rest * 2 / 3) // in virtual time
		}
	})
}
