package crdt

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// noise returns n letters and digits. No credential is written out in this file,
// so that scanners have nothing to find in it.
func noise(n int) string { return strings.Repeat("q7Rk2ZpX9w", n/10+1)[:n] }

func pem(kind, body string) string {
	return "-----BEGIN " + kind + "-----\n" + body + "\n-----END " + kind + "-----"
}

func credentials() []string {
	object := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	private := "PRIVATE" + " KEY"
	return []string{
		pem(private, noise(64)), pem("RSA "+private, noise(8)), pem("OPENSSH "+private, strings.Repeat(noise(64)+"\n", 40)),
		pem("EC "+private, "Proc-Type: 4,ENCRYPTED\n\n"+noise(64)), pem("PGP "+private+" BLOCK", "\n"+noise(64)),
		"AK" + "IA" + strings.ToUpper(noise(16)), "gh" + "p_" + noise(36), "github" + "_pat_" + noise(22) + "_" + noise(59),
		"gl" + "pat-" + noise(20), "xo" + "xb-1234567890-" + noise(24), "sk" + "_live_" + noise(24),
		"sk-" + "ant-api03-" + noise(93), "sk-" + "proj-" + noise(80), "sk" + "-" + noise(48), "AI" + "za" + noise(35),
		"np" + "m_" + noise(36), "py" + "pi-AgEIcHlwaS5vcmc" + noise(60), "h" + "f_" + noise(34),
		"AGE-SECRET" + "-KEY-1" + strings.ToUpper(noise(58)),
		object(`{"alg":"HS256"}`) + "." + object(`{"sub":"1"}`) + "." + noise(43),
	}
}

func refusal(f Fact) error {
	intents, err := Prepare([]Op{Write(f)})
	if err != nil {
		return err
	}
	return intents[0].Credential
}

func TestACredentialIsFoundWhereverItStands(t *testing.T) {
	for i, secret := range credentials() {
		quoted, _ := json.Marshal(map[string]string{"env": "first\n" + secret})
		facts := []Fact{
			{Subject: "s", Predicate: "p", Object: "o", Metadata: quoted},
			{Subject: "s", Predicate: "p", Object: "o", Source: "https://example.com/?q=a%20" + secret + "&b"},
			{Subject: secret, Predicate: "p", Object: "o"},
		}
		for offset := range 45 { // The search skips ahead, so every alignment matters.
			facts = append(facts, Fact{Subject: "s", Predicate: "p", Object: strings.Repeat("it is ", 8)[:offset] + "=" + secret + ". Use it."})
		}
		for n, f := range facts {
			err := refusal(f)
			if !errors.Is(err, ErrCredential) || !errors.Is(err, ErrInvalid) {
				t.Fatalf("credential %d in place %d: got %v", i, n, err)
			}
			if strings.Contains(strings.ToLower(err.Error()), strings.ToLower(noise(6))) {
				t.Fatalf("the refusal repeats credential %d", i)
			}
		}
	}
}

func TestWhatOnlyLooksSecretPasses(t *testing.T) {
	texts := []string{
		fmt.Sprintf("%x", sha256.Sum256(nil)), "123e4567-e89b-12d3-a456-426614174000",
		"Rotate the password every 90 days; the API key and the secret token live in the vault.",
		"A key file begins with -----BEGIN PRIVATE" + " KEY----- and must never be pasted here.",
		pem("PRIVATE"+" KEY", "..."), pem("PUBLIC KEY", noise(64)), pem("CERTIFICATE", noise(64)),
		"GitHub tokens begin with ghp_ and AWS keys with AKIA.", "task-" + noise(48), "ASIAPACIFICREGIONALHEADQUARTERS",
		"sk-proj-" + "is-the-prefix-that-project-keys-have-had-since-2024", "hf_hub_download_with_retries_and_a_local_cache",
		"npm_config_registry_for_the_private_packages", "12D3KooW" + noise(44), "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5" + noise(48),
	}
	random := rand.NewChaCha8([32]byte{})
	for range 2000 {
		blob := make([]byte, 256)
		_, _ = random.Read(blob)
		texts = append(texts, base64.RawURLEncoding.EncodeToString(blob), base64.StdEncoding.EncodeToString(blob))
	}
	for _, text := range texts {
		if err := refusal(Fact{Subject: "s", Predicate: "p", Object: text}); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzFindCredential(f *testing.F) {
	for _, secret := range credentials() {
		f.Add(secret[:len(secret)/2])
	}
	token := credentials()[6]
	f.Fuzz(func(t *testing.T, text string) {
		if findCredential(text); findCredential(text+" "+token) == "" {
			t.Fatalf("%q hides a token that follows it", text)
		}
	})
}

func BenchmarkCredentialCheck(b *testing.B) {
	const sentence = "The team decided that the staging database is rebuilt every night. "
	fill := func(part string) string { return strings.Repeat(part, 1<<20/len(part)) }
	for _, c := range []struct{ name, object string }{
		{"fact", sentence}, {"prose", fill(sentence)}, {"hashes", fill(fmt.Sprintf("%x\n", sha256.Sum256(nil)))},
		{"prefixes", fill("sk-")}, {"headers", fill("-----BEGIN PRIVATE" + " KEY----- ")}, {"dots", fill(".eyJ")},
	} {
		b.Run(c.name, func(b *testing.B) {
			content := Content{Slot: Slot{"Project_Alpha", "has_decision"}, Object: c.object}
			b.SetBytes(int64(len(c.object)))
			b.ReportAllocs()
			for b.Loop() {
				if err := content.leak(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
