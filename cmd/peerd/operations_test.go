package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestLogsAndMetricsHoldNoSecrets(t *testing.T) {
	t.Parallel()
	a := newNode(t, "--log-level", "debug", "--log-format", "json", "--metrics", "127.0.0.1:0").start()
	ticket := a.peerd("invite", "writer", "--write", "secret-space")
	b := newNode(t, a.flags...).start("--join", ticket)
	a.peerd("put", "secret-space", "secret-subject", "secret-predicate", "secret-object", "--source", "secret-source", "--replicas", "1")
	b.peerd("put", "secret-space", "secret-subject", "secret-predicate", "secret-rival", "--replicas", "1")
	for _, refused := range [][]string{{"secret-elsewhere", "s", "p", "o"}, {"secret-space", "secret-subject", "secret-predicate", "o", "--if-version", "none"}} {
		if b.spawn(append([]string{"put"}, refused...)...).wait() == 0 {
			t.Fatalf("put %q succeeded", refused)
		}
	}

	for _, n := range []*node{a, b} {
		url := regexp.MustCompile(`"msg":"monitoring","url":"(.*?)"`).FindStringSubmatch(n.daemon.stderr.String())[1]
		res, err := client.Get(url + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		metrics, err := io.ReadAll(res.Body)
		res.Body.Close()
		if err != nil || res.StatusCode != http.StatusOK || !strings.Contains(string(metrics), "\nfactmesh_conflicts 1\n") {
			t.Fatalf("%v: %s: %s", err, res.Status, metrics)
		}
		n.stop()
		log := n.daemon.stderr.String()
		for line := range strings.Lines(log) {
			if !json.Valid([]byte(line)) {
				t.Errorf("not JSON: %s", line)
			}
		}
		keys, err := os.ReadFile(filepath.Join(n.dir, "keys.json"))
		if err != nil {
			t.Fatal(err)
		}
		secrets := regexp.MustCompile(`[\w+/-]{40,}`).FindAllString(string(keys), -1)
		if len(secrets) == 0 {
			t.Fatal("keys.json seems to hold no key")
		}
		for _, secret := range append(secrets, "secret-", ticket, n.api.Token, n.api.Secret) {
			if strings.Contains(log+string(metrics), secret) {
				t.Errorf("%q was given away:\n%s%s", secret, log, metrics)
			}
		}
	}
}
