package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCrowdScoresEachStrategy(t *testing.T) {
	run := func(answers, truth string) (string, error) {
		args := []string{"crowd"}
		for _, text := range []string{answers, truth} {
			args = append(args, filepath.Join(t.TempDir(), "data.csv"))
			if err := os.WriteFile(args[len(args)-1], []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		var out strings.Builder
		err := dispatch(t.Context(), args, &out, &out)
		return strings.Join(strings.Fields(out.String()), " "), err
	}
	const truth = "question,truth\n1,cat\n2,dog\n3,owl\n4,elk\n"
	got, err := run("question,worker,answer\n1,a,cat\n1,b,cat\n1,c,dog\n2,a,cat\n2,b,dog\n3,c,owl\n4,a,ox\n4,b,elk\n4,c,elk\n4,a,ox\n", truth)
	for _, want := range []string{"vote 1.000 0.000 0.8", "0.750 1.000 learned", "lww 0.500 0.000", "manual 0.250 0.750", "latest answer: 1.000; to the earliest: 0.750; by lot: 0.875"} {
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("want %q in %q (%v)", want, got, err)
		}
	}
	for answers, want := range map[string]string{"q,w,a\n": "no records", "q,w,a\n1,a\n": "3 fields", "q,w,a\n1,a,\n": "line 2: object"} {
		if _, err := run(answers, truth); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", answers, err, want)
		}
	}
}
