package dashboard_test

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// browser drives headless Chromium over its DevTools pipe.
type browser struct {
	t       *testing.T
	out     *os.File
	in      *bufio.Reader
	session string
	calls   int
}

func startBrowser(t *testing.T) *browser {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	profile, err := os.MkdirTemp("", "chromium")
	check(err)
	cmd := exec.CommandContext(ctx, *chromium, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // It will not start as root otherwise.
	}
	commands, out, err := os.Pipe()
	check(err)
	in, replies, err := os.Pipe()
	check(err)
	cmd.ExtraFiles = []*os.File{commands, replies}
	check(cmd.Start())
	commands.Close()
	replies.Close()
	t.Cleanup(func() {
		out.Close() // which ends it
		_ = cmd.Wait()
		cancel()
		in.Close()
		os.RemoveAll(profile)
	})

	b := &browser{t: t, out: out, in: bufio.NewReader(in)}
	var page struct{ TargetID, SessionID string }
	b.call("Target.createTarget", map[string]any{"url": "about:blank"}, &page)
	b.call("Target.attachToTarget", map[string]any{"targetId": page.TargetID, "flatten": true}, &page)
	b.session = page.SessionID
	b.call("Emulation.setDeviceMetricsOverride", map[string]any{"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Runtime.enable", nil, nil)
	return b
}

// call fails the test on the way if the page throws an exception.
func (b *browser) call(method string, params, result any) {
	b.t.Helper()
	b.calls++
	request := map[string]any{"id": b.calls, "method": method}
	if params != nil {
		request["params"] = params
	}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	must(b.out.Write(append(must(json.Marshal(request)), 0)))
	for {
		raw := must(b.in.ReadBytes(0))
		var reply struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
		}
		check(json.Unmarshal(raw[:len(raw)-1], &reply))
		if reply.Error != nil || reply.Method == "Runtime.exceptionThrown" {
			b.t.Fatalf("%s: %s", method, raw)
		}
		if reply.ID == b.calls {
			if result != nil {
				check(json.Unmarshal(reply.Result, result))
			}
			return
		}
	}
}

func (b *browser) visit(url string) { b.call("Page.navigate", map[string]any{"url": url}, nil) }

// until waits for a JavaScript expression to be true. It can use $ and shows.
func (b *browser) until(expression string) {
	b.t.Helper()
	script := `(async () => {
		const $ = (selector) => document.querySelector(selector);
		const shows = (words) => document.body?.innerText.includes(words);
		for (let tries = 0; tries < 1200; tries++) {
			if (` + expression + `) return "";
			await new Promise((resolve) => setTimeout(resolve, 25));
		}
		return "The page shows: " + document.body.innerText;
	})()`
	var reply struct {
		Result struct{ Value, Description string }
	}
	b.call("Runtime.evaluate", map[string]any{"expression": script, "awaitPromise": true}, &reply)
	if problem := reply.Result.Value + reply.Result.Description; problem != "" {
		b.t.Fatalf("never true: %s\n%.2000s", expression, problem)
	}
}

func quote(text string) string { return string(must(json.Marshal(text))) }

func (b *browser) sees(words ...string) {
	b.t.Helper()
	for _, w := range words {
		b.until("shows(" + quote(w) + ")")
	}
}

// click presses the first link or button with this label.
func (b *browser) click(label string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll("a, button")].some((e) => e.textContent === ` + quote(label) + ` && (e.click(), true))`)
}

// enter sets a control's value, and tells the page.
func (b *browser) enter(selector, value string) {
	b.t.Helper()
	b.until(`((e) => e && (e.value = ` + quote(value) + `, e.dispatchEvent(new Event("change")), e.form?.requestSubmit(), true))($(` + quote(selector) + `))`)
}

func (b *browser) shoot(name string) {
	if *screenshots != "" {
		var picture struct{ Data []byte }
		b.call("Page.captureScreenshot", nil, &picture)
		check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o600))
	}
}
